"""The words by which a line says that it is a step, or that a list under it is something else."""

import re
from dataclasses import dataclass

from ..core.text import lazy_pattern

_STEP_WORDS = "step|schritt|étape|etapa|paso|passo|stap|шаг|步骤|ステップ|第"
_GROUP_WORDS = ("phase", "stage", "part", "task", "fase")
_SPELLED = ["one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"]
_EMOJI = r"""(?:[^\w\s*`"'(\[（$|<]{1,8}\ *)?"""
_LABEL = lazy_pattern(
    rf"""{_EMOJI}(?P<opens>\*{{1,3}}|_{{1,2}})?{_EMOJI}
    (?:
        (?:(?P<step>{_STEP_WORDS})|(?P<group>[^\W\d_]{{2,20}}+(?=[\ \d])))\ *\#?
        (?:(?P<after_word>\d{{1,3}})(?:(?:/|\ of\ )\d+)?步?
          |(?<=\ )(?P<spelled>{"|".join(_SPELLED)}|[ivx]{{1,4}}|[a-h]))
        (?:[.:)：、](?!\d)|\ *[–—]|\ +[-:]\ |(?=\ +\()|(?=[*_]|\ *$))
      | [(\[（]?(?P<bare>\d{{1,3}})
        (?:[.:)\]](?=[\s*_]|$)|\.(?=(?-i:[A-Z][a-z]|[^\x00-\x7f]))|[、．）]|\ufe0f?\u20e3|\ [–—-]\ )
      | (?P<circled>[①-⑳])
      | \(?(?P<letter>[a-h]|[ivx]{{1,4}})[.)](?=[\s*_])
    )
    (?P<closes>(?P=opens))?\ *(?:[:–—]|-\ )?\ *""",
    re.IGNORECASE | re.VERBOSE,
)
_ASIDES = (
    r"assum\w+|notes?|risks?|caveats?|questions?|considerations?|limitations?|prerequisites?"
    r"|requirements?|constraints?|deliverables?|outputs?|outcomes?|inputs?|alternatives?|options?"
    r"|changes|changed|criteria|context|background|goals?|objectives?|references?|reasons?"
    r"|rationale|why|because|done when|out of scope"
)
_ASIDE_TITLE = lazy_pattern(rf"(?:\w+ )?(?:{_ASIDES})\b(?: \S+){{0,4}}")
_ASIDE_ENDING = lazy_pattern(rf"\b(?:{_ASIDES})(?: that| are| first| for you)?$")
_EXPLAINS = lazy_pattern(r"\b(?:reasons?|why|because)$")
_NAMES_STEPS = lazy_pattern(r"\b(?:plan|steps|approach|procedure|to ?do)\b")
_STEPS_TITLE = lazy_pattern(r"(?:\w+ )?(?:plan|steps|procedure)")
_ANNOUNCES = lazy_pattern(
    r"^plan\b|\b(?:plan|steps|approach|procedure|do|will|would|ll)$|\b(?:a|my|s the|is the) plan\b"
)


@dataclass(frozen=True)
class Label:
    kind: str  # step, group (as "Phase 2"), number or letter
    number: int | None
    rest: str  # the line's markdown without it
    is_bold: bool = False


def read_label(line: str, *, is_heading: bool = False) -> Label | None:
    if not (found := _LABEL.match(line)):
        return None
    # "Task 2" heads a group, in any language. In running text, "Python 3: ..." does not.
    is_title = is_heading or found["opens"] or not line[found.end() :] or line.endswith(":")
    if (word := found["group"]) and not (
        word.lower() in _GROUP_WORDS or (is_title and found["after_word"] and not is_aside(word))
    ):
        return None
    opens = found["opens"] or ""
    rest = ("" if found["closes"] else opens) + line[found.end() :]
    kind = "step" if found["step"] else "group" if found["group"] else "number"
    number = None
    if digits := found["after_word"] or found["bare"]:
        number = int(digits)
    elif found["circled"]:
        number = ord(found["circled"]) - ord("①") + 1
    elif (spelled := (found["spelled"] or "").lower()) in _SPELLED:
        number = _SPELLED.index(spelled) + 1
    return Label("letter" if found["letter"] else kind, number, rest, bool(opens))


def is_aside(title: str) -> bool:
    """Whether it heads assumptions, risks, reasons or the like."""
    words = plain_words(title)
    if _EXPLAINS.search(words):
        return True
    if named := _NAMES_STEPS.search(words):  # "Changes to the plan", but not "Plan and notes"
        return bool(_ASIDE_TITLE.fullmatch(words[: named.start()].strip())) and not (
            _STEPS_TITLE.fullmatch(words) or " and " in words
        )
    return bool(_ASIDE_TITLE.fullmatch(words) or _ASIDE_ENDING.search(words))


def is_steps_title(title: str) -> bool:
    words = plain_words(title)
    return bool(_STEPS_TITLE.fullmatch(words)) and not words.startswith("next")


def announces_steps(title: str) -> bool:
    return bool(_ANNOUNCES.search(plain_words(title)))


def plain_words(text: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", text.casefold()))
