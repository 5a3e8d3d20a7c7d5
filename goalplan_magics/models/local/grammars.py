"""Grammars that hold the tiny model to the form of a reply. What it says stays its own.

Left free, a 135M model answers a request for a plan with code, and rambles to the length limit.
A grammar acts only on sampling, so the prompt and its cache are the same with or without one.
"""

from ...core.model import Purpose, Request
from ..wire import Json

_PLAN = r"""
root ::= "1. " step "2. " step ("3. " step ("4. " step)?)?
step ::= [A-Z] [^\n`:]{8,140} ".\n"
"""
_WORK = r"""
root ::= code | words ("\n\n" code)?
words ::= [A-Z] [^\n`]{1,200}
code ::= "```python\n" line{1,16} "```"
line ::= [^\n`]{0,120} "\n"
"""
_VERDICT = r"""
root ::= "{\"ok\": " bool ", \"impossible\": " bool ", \"reason\": \"" [^"\\\n]{5,200} "\"}"
bool ::= "true" | "false"
"""
_SUMMARY = r"root ::= [^`]{20,600}"

GRAMMARS: dict[Purpose, str] = {
    "plan": _PLAN,
    "work": _WORK,
    "verdict": _VERDICT,
    "summary": _SUMMARY,
}


def tiny_fields(request: Request) -> Json:
    grammar = None if request.tools else GRAMMARS.get(request.purpose)
    return {"temperature": 0} | ({"grammar": grammar} if grammar else {})
