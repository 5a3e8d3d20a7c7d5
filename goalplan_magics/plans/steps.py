"""Finding a plan's steps in its Markdown: the top-level items that a reader sees.

The text is cut into units, such as headings and list items. One series of them is chosen as the
steps, by their labels ("2.", "Step 2:") and the headings above them. docs/plans.md has the rules.
"""

import re
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, pairwise
from typing import Any

from ..core.markdown import block_tokens, find_fences, without_bold
from ..core.text import one_line

_ODD_BULLET = re.compile(r"(?m)^( *)[·•‣⁃▪-▿●◦](?=[ \t])")
_ODD_SPACES = re.compile("[\xa0\u2000-\u200a\u202f\u3000]")
_QUOTE = re.compile(r"^(?: {0,3}> ?)+")
_ITEM = re.compile(r"\s*(?:[-*+]|\d+[.)])(?:\s+|$)")
_BOX = re.compile(r"\[[ xX]\] +|[☐☑•] *")
_TITLE_LIKE = re.compile(r".*:[*_]*|(\*\*|__).*\1")
_NUMBER_COLUMN = re.compile(r"[*_]*(?:#|no\.?|step(?: #)?|order|phase)[*_]*", re.IGNORECASE)
_NO_HEADING = 7


@dataclass(frozen=True)
class Step:
    number: int
    title: str
    text: str = ""  # its markdown, details included, without its number
    lines: range = range(0)

    @property
    def short_title(self) -> str:
        """The title as a kept cell or a lost mark stores it."""
        return one_line(self.title, 200)


@dataclass(frozen=True)
class Outline:
    lines: tuple[str, ...]  # of the plan, as the steps count them
    steps: tuple[Step, ...] = ()
    is_ambiguous: bool = False  # so a reader might count otherwise, and is given our numbers


@dataclass(frozen=True)
class Label:
    """The start of a line that numbers it, as "2." or "Step 2:" does."""

    kind: str  # step, group (as "Phase 2"), number or letter
    number: int | None
    rest: str  # the line's markdown without it
    is_bold: bool = False


@dataclass(frozen=True)
class _Unit:
    """A heading, a list item, a table's row or a line of a paragraph."""

    form: str  # heading, item, bullet, box, row, rule or line
    line: int
    text: str
    label: Label | None = None
    depth: int = 0  # of the lists around it
    level: int = _NO_HEADING
    under: str = ""  # the heading or lead-in line above it
    opens_paragraph: bool = False

    @property
    def number(self) -> int | None:
        return self.label.number if self.label else None

    @property
    def words(self) -> str:
        return self.label.rest if self.label else self.text

    @property
    def kind(self) -> str:
        return self.label.kind if self.label else ""

    @property
    def style(self) -> tuple[object, ...]:
        """What the units of one numbered series have in common."""
        is_bold_number = bool(self.label and self.label.is_bold and self.kind == "number")
        return self.level, self.depth, self.kind, is_bold_number and self.level == _NO_HEADING


def read_outline(lines: Sequence[str], end: int) -> Outline:
    """Find the steps. `end` is the line of the `Done when:` heading, or the number of lines."""
    plain = _ODD_BULLET.sub(r"\1-", _ODD_SPACES.sub(" ", "\n".join(lines)))
    source = tuple(textwrap.dedent(plain).split("\n"))
    has_checks = end < len(source)
    for text, stop in dict.fromkeys(_readings(source, end)):
        units = list(_units(text[:stop]))
        if chosen := _numbered(units) or _unnumbered(units, has_checks=has_checks):
            return _outline(text, stop, units, chosen)
    return Outline(source)


def _readings(lines: tuple[str, ...], end: int) -> Iterator[tuple[tuple[str, ...], int]]:
    """Yield the lines to look for steps in, and where to stop, the likeliest first.

    The last resort is a plan that the model has wrapped in a code fence.
    """
    yield lines, end
    yield lines, len(lines)  # the checks may come first
    for fence in find_fences("\n".join(lines)):
        first, last = fence.lines[0], fence.lines[-1]
        if fence.language in ("markdown", "md", "text") or not (first or fence.language):
            edges = {first: fence.before} | ({last: ""} if fence.closed else {})
            yield tuple(edges.get(n, line) for n, line in enumerate(lines)), end
            return


# Cutting the text into units.


def _units(lines: Sequence[str]) -> Iterator[_Unit]:
    """Cut Markdown into units, in reading order."""
    tokens = block_tokens("\n".join(lines))
    depth, item_line = -1, -1
    under, under_line = "", -1
    for index, token in enumerate(tokens):
        if token.type in ("bullet_list_open", "ordered_list_open"):
            depth += 1
        elif token.type in ("bullet_list_close", "ordered_list_close"):
            depth -= 1
        elif token.type == "list_item_open" and token.map[0] != item_line:
            item_line = token.map[0]
            yield _item(token, _QUOTE.sub("", lines[item_line]), depth, under)
        elif token.type == "table_open" and depth < 0:
            yield from _rows(tokens, index, under)
        elif token.type == "hr" and depth < 0:
            yield _Unit("rule", token.map[0], "")
        elif token.type == "heading_open" and depth < 0:
            text, level = tokens[index + 1].content.replace("\n", " "), int(token.tag[1])
            label = read_label(text, is_heading=True)
            yield _Unit("heading", token.map[0], text, label, level=level)
            under, under_line = text, token.map[0]
        elif token.type == "paragraph_open":
            for n in range(*token.map):
                line = _QUOTE.sub("", lines[n])
                # Markdown joins a line at the margin to the item above it. A reader does not.
                if n == item_line or (line.startswith("  ") and (depth >= 0 or n > token.map[0])):
                    continue
                text, opens = line.strip(), n == token.map[0]
                label = read_label(text)
                yield _Unit("line", n, text, label, under=under, opens_paragraph=opens)
                # Words between "Risks" and its list do not make that list a plan.
                is_held = under_line > item_line and _is_aside(under) and not _announces_steps(text)
                if not (label or is_held) and (
                    opens or _TITLE_LIKE.fullmatch(text) or _is_steps_title(text)
                ):
                    under, under_line = text, n


def _item(token: Any, line: str, depth: int, under: str) -> _Unit:
    text = _ITEM.sub("", line, count=1)
    box = _BOX.match(text)
    text = text[box.end() :] if box else text
    label = read_label(text)
    if token.info:  # the number that it was written with
        repeats_it = label and label.kind == "step"
        label = Label("number", int(token.info), label.rest if label and repeats_it else text)
    form = "item" if token.info else "box" if box else "bullet"
    return _Unit(form, token.map[0], text, label, depth, under=under)


def _rows(tokens: Sequence[Any], start: int, under: str) -> Iterator[_Unit]:
    """Yield the rows of the table at `start`, if its first column numbers them."""
    rows: list[tuple[int, list[str]]] = []
    for token in tokens[start:]:
        if token.type == "table_close":
            break
        if token.type == "tr_open":
            rows.append((token.map[0], []))
        elif token.type == "inline":
            rows[-1][1].append(token.content)
    (top, names), *body = rows
    if not _NUMBER_COLUMN.fullmatch(names[0]):
        return
    for index, (line, (first, *cells)) in enumerate(body):
        label = read_label(first) or read_label(f"{first.strip('*')}.")
        words = [label.rest if label else first, *cells]
        filled = [(name, cell) for name, cell in zip(names, words, strict=True) if cell]
        text = "\n".join(f"{name}: {cell}" if n else cell for n, (name, cell) in enumerate(filled))
        label = Label("number", label.number if label else None, text)
        # The header goes with the first row, as each step names its columns.
        yield _Unit("row", line if index else top, text, label, under=under)


# Choosing the units that are steps.


def _numbered(units: list[_Unit]) -> list[_Unit]:
    """Choose the series of labelled units that are the steps. It may be empty."""
    # In "1. Assumptions, 2. Steps" the headings number the sections.
    sections = {
        unit.style
        for unit in units
        if unit.form == "heading" and unit.kind == "number" and _is_steps_title(unit.text[2:])
    }
    labelled = _without_asides([u for u in units if u.label and u.style not in sections])
    if not labelled:
        return []
    depth = min(unit.depth for unit in labelled)
    styles: dict[tuple[object, ...], list[_Unit]] = {}
    for unit in labelled:
        if unit.depth == depth:
            styles.setdefault(unit.style, []).append(unit)
    # A lone "Step 2:" speaks of a step, and is no plan.
    series = [found for found in styles.values() if len(found) > 1 or found[0].number in (0, 1)]
    series = [found for found in series if len(found) > 1 or found[0].kind != "group"] or series
    if not series:
        return []
    outer = series[0]
    for inner in series[1:]:
        if _only_groups(outer, inner):
            return inner
    # A list before the one that is headed "Steps" is no part of it.
    first = next((n for n, unit in enumerate(outer) if _is_steps_title(unit.under)), 0)
    is_own_list = outer[first].number == 1 and not _announces_steps(outer[0].under)
    is_alone = len({unit.under for unit in outer if _is_steps_title(unit.under)}) == 1
    return outer[first:] if is_own_list and is_alone else outer


def _without_asides(labelled: list[_Unit]) -> list[_Unit]:
    """Drop the lists under headings such as "Risks".

    A list under "Inputs" is steps all the same if its numbers run on in another section.
    """
    runs: list[list[_Unit]] = []
    latest: dict[tuple[object, ...], list[_Unit]] = {}
    for unit in labelled:
        run = latest.get(unit.style)
        if not run or run[-1].number is None or unit.number != run[-1].number + 1:
            run = latest[unit.style] = []
            runs.append(run)
        run.append(unit)

    def counts(unit: _Unit) -> bool:
        heading = read_label(unit.under, is_heading=True)
        is_in_a_step = bool(heading and heading.kind in ("step", "group"))
        return unit.kind == "step" or is_in_a_step or not _is_aside(unit.under)

    kept = (unit for run in runs if any(map(counts, run)) for unit in run)
    return sorted(kept, key=lambda unit: unit.line)


def _only_groups(outer: list[_Unit], inner: list[_Unit]) -> bool:
    """Whether the series `outer` only groups the real steps, which are `inner`.

    Where the inner numbers start again in each group, the groups are the steps.
    """
    if outer[0].kind == "step":
        return False
    if inner[0].kind == "step":
        return len(inner) > 1 and inner[0].number in (0, 1) and _numbers_rise(inner, start=0)
    if outer[0].kind not in ("group", "letter") or inner[0].kind != "number":
        return False
    starts = [unit.line for unit in outer] + [inner[-1].line + 1]
    return _numbers_rise(inner) and all(
        any(start < unit.line < stop for unit in inner) for start, stop in pairwise(starts)
    )


def _numbers_rise(units: list[_Unit], start: int = 1) -> bool:
    numbers = [start - 1, *(unit.number or 0 for unit in units)]
    return all(a < b for a, b in pairwise(numbers))


def _unnumbered(units: list[_Unit], *, has_checks: bool) -> list[_Unit]:
    """Choose headings or bullets as the steps.

    Answers have those too, so they count only where something says "plan".
    """
    said = [unit for unit in units if unit.form in ("heading", "line") and not unit.label]
    is_plan = has_checks or any(_announces_steps(unit.text) for unit in said)
    headings = [u for u in said if u.form == "heading" and not _is_aside(u.text)]
    headings = [unit for unit in headings if not _announces_steps(unit.text)]
    for _, same in groupby(sorted(headings, key=lambda u: u.level), lambda u: u.level):
        found = list(same)
        if is_plan and len(found) > 1:
            return found
    return [
        replace(unit, text=_BOX.sub("", unit.text, count=1)) if unit.form == "line" else unit
        for unit in units
        if (unit.form in ("bullet", "box") or (unit.form == "line" and _BOX.match(unit.text)))
        and not (unit.depth or _is_aside(unit.under))
        and (is_plan or unit.form == "box" or not said)
    ]


# The extent and text of each step.


def _outline(lines: tuple[str, ...], end: int, units: list[_Unit], chosen: list[_Unit]) -> Outline:
    """Make a step of each `chosen` unit and the lines under it."""
    place = {unit.line: index for index, unit in enumerate(units)}
    steps, paragraphs, keeps_numbers = [], 0, _numbers_rise(chosen)
    for count, (unit, following) in enumerate(zip(chosen, [*chosen[1:], None], strict=True), 1):
        inside = units[place[unit.line] + 1 : place[following.line] if following else None]
        stop = _end_of(unit, inside, paragraphs, is_last=following is None)
        stop = stop or (following.line if following else end)
        paragraphs = max(paragraphs, sum(u.opens_paragraph and u.line < stop for u in inside))
        text = _markdown_of(unit, lines[unit.line + 1 : stop])
        number = unit.number if keeps_numbers and unit.number else count
        steps.append(Step(number, _title_of(text), text, range(unit.line, stop)))
    rivals = {unit.line for unit in units if unit.label and unit.depth <= chosen[0].depth}
    is_plain = keeps_numbers and chosen[0].kind != "group" and len(rivals) == len(chosen)
    return Outline(lines, tuple(steps), not is_plain)


def _end_of(step: _Unit, inside: list[_Unit], paragraphs: int, *, is_last: bool) -> int | None:
    """Return the line at which other text cuts a step short, if any does.

    The last step may hold as many `paragraphs` as any other, and the rest is a closing remark.
    """
    is_heading = step.form == "heading"
    spare = max(paragraphs, 1) if is_heading or not step.words else paragraphs
    for unit in inside:
        if unit.opens_paragraph:
            spare -= 1
        is_member = step.kind == "group" and not is_heading and unit.label
        heads_more = unit.form == "line" and (
            unit.kind == "group" or (unit is inside[-1] and _TITLE_LIKE.fullmatch(unit.text))
        )
        if (
            (unit.form == "heading" and unit.level <= step.level and not is_member)
            or (unit.form == "rule" and (is_last or unit is inside[-1]))
            or (unit.opens_paragraph and step.form == "row")
            or (unit.opens_paragraph and is_last and spare < 0)
            or (heads_more and not is_last and not is_heading and step.form != "line")
            or (unit.depth < step.depth)
        ):
            return unit.line
    return None


def _markdown_of(unit: _Unit, below: Sequence[str]) -> str:
    first = unit.words
    if unit.form == "row":
        return "\n".join([first, *(line for line in below if "|" not in line)]).strip()
    if unit.form == "heading":
        first = f"#### {first}" if first else ""
        below = below[1:] if below and re.fullmatch(r"\s*(=+|-+)\s*", below[0]) else below
    is_quoted = all(_QUOTE.match(line) for line in below if line.strip())
    rest = textwrap.dedent("\n".join(_QUOTE.sub("", line) if is_quoted else line for line in below))
    return f"{first}\n{rest}".strip()


def _title_of(markdown: str) -> str:
    line = next((line for line in markdown.split("\n") if line.strip()), "")
    if bullet := _ITEM.match(line):
        line = line[bullet.end() :]
    return without_bold(line.lstrip("# ")).strip()


# Labels and titles.


_STEP_WORDS = "step|schritt|étape|etapa|paso|passo|stap|шаг|步骤|ステップ|第"
_GROUP_WORDS = ("phase", "stage", "part", "task", "fase")
_SPELLED = ["one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"]
_EMOJI = r"""(?:[^\w\s*`"'(\[（$|<]{1,8}\ *)?"""
_LABEL = re.compile(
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
_ASIDE_TITLE = re.compile(rf"(?:\w+ )?(?:{_ASIDES})\b(?: \S+){{0,4}}")
_ASIDE_ENDING = re.compile(rf"\b(?:{_ASIDES})(?: that| are| first| for you)?$")
_EXPLAINS = re.compile(r"\b(?:reasons?|why|because)$")
_NAMES_STEPS = re.compile(r"\b(?:plan|steps|approach|procedure|to ?do)\b")
_STEPS_TITLE = re.compile(r"(?:\w+ )?(?:plan|steps|procedure)")
_ANNOUNCES = re.compile(
    r"^plan\b|\b(?:plan|steps|approach|procedure|do|will|would|ll)$|\b(?:a|my|s the|is the) plan\b"
)


def read_label(line: str, *, is_heading: bool = False) -> Label | None:
    """Return the label that a line starts with, if any."""
    if not (found := _LABEL.match(line)):
        return None
    # "Task 2" heads a group, in any language. In running text, "Python 3: ..." does not.
    is_title = is_heading or found["opens"] or not line[found.end() :] or line.endswith(":")
    word = found["group"]
    if word and word.lower() not in _GROUP_WORDS:
        heads_group = is_title and found["after_word"] and not _is_aside(word)
        if not heads_group:
            return None
    opens = found["opens"] or ""
    rest = ("" if found["closes"] else opens) + line[found.end() :]
    kind = next((kind for kind in ("letter", "step", "group") if found[kind]), "number")
    number = None
    if digits := found["after_word"] or found["bare"]:
        number = int(digits)
    elif found["circled"]:
        number = ord(found["circled"]) - ord("①") + 1
    elif (spelled := (found["spelled"] or "").lower()) in _SPELLED:
        number = _SPELLED.index(spelled) + 1
    return Label(kind, number, rest, bool(opens))


def _is_aside(title: str) -> bool:
    """Whether a title heads assumptions, risks, reasons or the like, which are no steps."""
    words = plain_words(title)
    if _EXPLAINS.search(words):
        return True
    if named := _NAMES_STEPS.search(words):  # "Changes to the plan", but not "Plan and notes"
        if _STEPS_TITLE.fullmatch(words) or " and " in words:
            return False
        return bool(_ASIDE_TITLE.fullmatch(words[: named.start()].strip()))
    return bool(_ASIDE_TITLE.fullmatch(words) or _ASIDE_ENDING.search(words))


def _is_steps_title(title: str) -> bool:
    words = plain_words(title)
    return bool(_STEPS_TITLE.fullmatch(words)) and not words.startswith("next")


def _announces_steps(title: str) -> bool:
    return bool(_ANNOUNCES.search(plain_words(title)))


def plain_words(text: str) -> str:
    """Return the words of a text in lower case, without punctuation."""
    return " ".join(re.findall(r"[^\W_]+", text.casefold()))
