"""One look, and reading it from a tool call or from a `LOOK:` line."""

import ast
import hashlib
import json
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field

from ..agent.tools import LOOK_TOOLS, whole_number
from ..goals.checks import logical_line
from .errors import GoalPlanError
from .model import ToolCall
from .text import encodable, one_line, unix_lines

_PARAMETERS = {tool.name: list(tool.parameters["properties"]) for tool in LOOK_TOOLS}
_LINE = re.compile(r"[\s*_>`-]*LOOK[*_]*:[\s*_`]*(?=\w+\()", re.IGNORECASE)
_NO_TOOL = re.compile(r"\s*LOOK:\s*(\S.*?)\s*")
_EMPTY_FENCE = re.compile(r"(?m)^```\w+\n\s*```$")


class LookError(GoalPlanError):
    """The look cannot be made. The model is told why, and the run goes on."""


@dataclass(frozen=True)
class QueryResult:
    text: str  # masked, as a model or the user is shown it
    values: tuple[tuple[str | None, ...], ...] = ()  # the names, then the rows. Empty if it failed
    cut_from: tuple[str, ...] = ()  # the tables that it read, if it has more rows than these


@dataclass(frozen=True)
class Look:
    tool: str
    target: str = ""  # the SQL, the name, the path or the id
    first: int = 0  # a line or a cell from 1, or a character from 0. 0 if it was not given
    last: int = 0
    call_id: str = field(default="", compare=False)  # empty for a line in the reply's text
    problem: str = ""
    source: str = ""  # of a query: a connection, or a workbook or database file

    def __str__(self) -> str:
        if self.tool == "read_notebook":
            cells = f" {self.first or 1} to {self.last or 'the end'}"
            return "read_notebook" + cells * bool(self.first or self.last)
        if self.tool == "read_output":
            return f"read_output {self.target} from character {self.first}"
        if self.source:
            return f"query on {self.source}: {self.target}"
        return f"{self.tool} {self.target}" + f" from line {self.first}" * (self.first > 1)


def look_in_call(call: ToolCall) -> Look | None:
    if call.name not in _PARAMETERS:
        return None
    if call.malformed is not None:
        problem = f"the arguments are not a JSON object: {one_line(call.malformed, 200)}"
        return Look(call.name, call_id=call.id, problem=problem)
    return _look(call.name, json.loads(call.arguments), call.id)


def split_looks(text: str) -> tuple[str, list[Look]]:
    """The text without its `LOOK: tool(arguments)` lines, and those."""
    if "look" not in text.lower():
        return text, []
    lines, prose, looks = unix_lines(text), list[str](), list[Look]()
    while lines:
        opening = _LINE.match(lines[0])
        tool = lines[0][opening.end() :].partition("(")[0] if opening else ""
        if tool not in _PARAMETERS and (bare := _NO_TOOL.fullmatch(lines[0])):
            looks.append(Look("inspect", bare[1]))  # Python would take it for an annotation
            del lines[0]
            continue
        if not opening or tool not in _PARAMETERS:
            prose.append(lines.pop(0))
            continue
        taken = logical_line(iter([lines[0][opening.end() :].rstrip("`*. "), *lines[1:]]))
        given = _arguments(tool, "\n".join(taken))
        if given is None:  # as in `read_file(data/notes.md)`, with no quotes
            inside = taken[0].partition("(")[2].rpartition(")")[0]
            taken, given = taken[:1], {_PARAMETERS[tool][0]: inside}
        looks.append(_look(tool, given, ""))
        del lines[: len(taken)]
    rest = _EMPTY_FENCE.sub("", "\n".join(prose)).strip()
    return (rest if looks else text), list(dict.fromkeys(looks))


def _arguments(tool: str, source: str) -> dict[str, object] | None:
    with suppress(SyntaxError, ValueError, RecursionError, MemoryError):
        if isinstance(call := ast.parse(source, mode="eval").body, ast.Call):
            nodes = dict(zip(_PARAMETERS[tool], call.args, strict=False))
            nodes |= {keyword.arg or "": keyword.value for keyword in call.keywords}
            return {
                name: getattr(node, "value", None)
                if isinstance(node, ast.Constant)
                else ast.get_source_segment(source, node)
                for name, node in nodes.items()
            }
    return None


def _look(tool: str, given: Mapping[str, object], call_id: str) -> Look:
    names, target = list(_PARAMETERS[tool]), ""
    if tool != "read_notebook":
        text = given.get(name := names.pop(0))
        if not isinstance(text, str) or not (target := text.strip() or "." * (name == "path")):
            return Look(tool, call_id=call_id, problem=f'{tool} needs a string in "{name}"')
    if tool == "query":
        source = given.get("source") or ""
        if not isinstance(source, str):
            return Look(tool, target, call_id=call_id, problem='query needs a string in "source"')
        return Look(tool, target, call_id=call_id, source=source.strip())
    numbers = [whole_number(given.get(name)) for name in names]
    if None in numbers:
        problem = f'{tool} needs a whole number from 0 up in "{names[numbers.index(None)]}"'
        return Look(tool, target, call_id=call_id, problem=problem)
    first, last, *_ = *(number or 0 for number in numbers), 0, 0
    return Look(tool, target, first, last, call_id)


OUTPUT_CHARS = 6000
_MOST_KEPT = 50  # the capture of each holds at most 200,000 characters


class ClippedOutputs:
    """The latest results that were clipped. Each is stored as redacted, and only in memory."""

    def __init__(self) -> None:
        self._texts: dict[str, str] = {}

    def clip(self, text: str, limit: int) -> str:
        """Keep both ends of `text`, with a line between that says how to read the rest."""
        if len(text) <= limit:
            return text
        # From the text, so that an id from before a restart cannot name another result.
        name = "o" + hashlib.sha256(encodable(text).encode()).hexdigest()[:6]
        self._texts.pop(name, None)
        self._texts[name] = text
        if len(self._texts) > _MOST_KEPT:
            del self._texts[next(iter(self._texts))]
        half = limit // 2
        return f"{text[:half]}\n{_gap(name, half, len(text) - half)}\n{text[-half:]}"

    def page(self, name: str, offset: int, limit: int) -> str:
        """Up to `limit` characters of a clipped result. Raises `LookError` if there are none."""
        if (text := self._texts.get(name)) is None:
            raise LookError(
                f"no clipped result has the id {name!r}. Only the latest {_MOST_KEPT} of this "
                "kernel are kept."
            )
        if offset >= len(text):
            raise LookError(f"that result has only {len(text):,} characters.")
        end = offset + limit
        if end >= len(text):
            return f"{text[offset:]}\n[The end of this result.]"
        return f"{text[offset:end]}\n{_gap(name, end, len(text))}"

    def clear(self) -> None:
        self._texts.clear()


def _gap(name: str, start: int, end: int) -> str:
    return f'[… {end - start:,} characters are left out: read_output("{name}", {start}) …]'
