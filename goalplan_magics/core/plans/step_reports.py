"""Reading what the agent says of its steps. Only a plain report counts: nothing is inferred."""

import re

from ..fences import find_fences
from ..text import lazy_pattern, unix_lines
from .plan import StepState

_RANGE = r"\d{1,3}(?: *(?:[-–—]|to|through) *\d{1,3}\b)?"
_LISTED = rf"{_RANGE}(?: *(?:, and|,|and|&|\+) *(?:step )?{_RANGE}){{0,30}}"
_STEPS = rf"(?:steps?|phases?) *#?(?P<numbers>{_LISTED})(?:(?:/| of )\d+)?(?!\w|\.\d)"
_GOOD, _BAD = "✅✓✔☑", "❌✗✘"
_ENDED = r"done|completed?|finished|succeeded|successful|failed"
_END = rf"(?: successfully)?(?= *(?:$|[.!,;:(|{_GOOD}{_BAD}–—-]|[\U0001f300-\U0001faff]))"
_FILLER = "is|are|was|were|has|have|been|now|both|all|successfully"
_STATE = (
    rf"(?:[{_GOOD}{_BAD}] *)?(?:(?:{_FILLER}) +){{0,4}}"
    rf"(?:(?P<word>{_ENDED}){_END}|(?P<begun>started|running|in progress){_END}"
    r"|(?P<failure>failed) (?:with|because|on|due)\b)"
)
_OPENING = r"(?:^|(?<=[.!;] ))[^\w\n\"'“]{0,12}(?:\d+[.)] \W{0,8})?(?:x\] +)?"
_ASIDE = r"(?: *\([^()\n]{0,200}\))?"
_REPORTS = [
    lazy_pattern(pattern, re.IGNORECASE)
    for pattern in (
        rf"{_OPENING}{_STEPS}{_ASIDE}[ :.|–—→-]{{0,8}}{_STATE}",
        # With its title in between, which may itself end in "status: completed".
        rf"{_OPENING}{_STEPS} *[:.|–—-] *(?:(?!steps? *\d)[^\n]){{1,120}}?"
        rf"(?:[|–—→(]|:(?= *(?:done|[{_GOOD}{_BAD}]))|\.\.\.|…| -) *{_STATE}(?=\W*$)",
        rf"{_OPENING}{_STEPS}{_ASIDE}[ :|–—-]*(?P<sign>[{_GOOD}{_BAD}])\W*$",
        rf"{_OPENING}(?:I(?: have|'ve|’ve)? )?(?:(?P<word>completed|finished|done with)"
        rf"|(?P<begun>starting|running)):? {_STEPS}(?= *(?:$|[.!,;:(–—]))",
    )
]
_COMMENT = lazy_pattern(
    r"^[ \t]*#[ \t#=*-]*(?:steps?|phase) *(\d{1,3})\b", re.IGNORECASE | re.MULTILINE
)


def read_step_reports(text: str, *, in_code: bool = False) -> list[tuple[int, StepState]]:
    """Code has yet to run, so it can only start a step."""
    if in_code:
        return [(int(number), "running") for number in _COMMENT.findall(text)]
    quoted = {n for fence in find_fences(text) if fence.is_python for n in fence.lines}
    reports: list[tuple[int, StepState]] = []
    for n, line in enumerate(unix_lines(text)):
        if n in quoted or not re.search("step|phase", line, re.IGNORECASE):
            continue
        line = " ".join(re.sub("[*_`\ufe0f]", "", line).split())
        line = re.sub(rf"(?i)\b({_ENDED}),(?: and)? (?=steps? *\d)", r"\1; ", line)
        # Where two patterns read the same words, the earlier and stricter one stands.
        found = {m.start("numbers"): m for each in _REPORTS[::-1] for m in each.finditer(line)}
        for _, match in sorted(found.items()):
            reports += [(number, _state(match)) for number in _numbers(match["numbers"])]
    return reports


def _state(report: re.Match[str]) -> StepState:
    said = report.groupdict()
    if said.get("begun"):
        return "running"
    word = said.get("word") or said.get("failure") or said["sign"]
    return "failed" if word.lower() == "failed" or word in _BAD else "done"


def _numbers(listed: str) -> list[int]:
    spans = ([int(end) for end in re.findall(r"\d+", span)] for span in re.findall(_RANGE, listed))
    return [number for span in spans for number in range(span[0], span[-1] + 1)]
