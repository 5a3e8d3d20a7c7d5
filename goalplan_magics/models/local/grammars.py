"""Grammars that hold our converted models to the form of a reply. What they say stays their own.

Left free, they answer a request for a plan with code, and ramble to the length limit.
A grammar acts only on sampling, so the prompt and its cache are the same with or without one.
"""

from ...core.model import Purpose, Request, StepDue
from ..apis.wire import Json
from .catalogue import MEDIUM, SMALL, TINY, Converted

_LONGEST_REPLY = 800  # tokens; a greedy model that repeats itself would fill its window

# A blank line may end it. A model that is denied one pads the plan with another step.
_PLAN = r"""
root ::= "1. " step "2. " step ("3. " step ("4. " step)?)? "\n"?
step ::= [A-Z] [^\n`:]{8,140} ".\n"
"""
_WORK = r"""
root ::= code | words ("\n\n" code)?
words ::= [A-Z] [^\n`]{1,200}
code ::= "```python\n" line{1,16} "```"
line ::= [^\n`]{0,120} "\n"
"""
_VERDICT = r"""
root ::= "{\"reason\": \"" [^"\\\n]{5,300} "\", \"ok\": " bool ", \"impossible\": " bool "}"
bool ::= "true" | "false"
"""
_SUMMARY = r"root ::= [^`]{20,600}"

# The reply ends with its first Python block. After one, the model makes up the block's output.
# Line breaks may follow a block or a look. SmolLM3 writes a fence's last backtick and the break
# as one token, and if that token is forbidden it leaves the block open and rambles on.
_UP_TO_CODE = r"""
root ::= text ("```" [^p`] text "```" text)* ("```python\n" text "```" "\n"{0,2} | "`")?
text ::= ([^`] | "`" [^`] | "``" [^`])*
"""
_STEP_PARTS = r"""
code ::= line{1,24} "```" "\n"{0,2}
line ::= [^\n`]{0,160} "\n"
words ::= [A-Z] [^\n`]{1,300}
stop ::= ("ASK USER: " | "GIVE UP: ") words
"""

_LOOK = r"""
root ::= look ("\n" look){0,2} "\n"{0,2} | reply
look ::= "LOOK: " tool "(" [^\n]{1,400} ")"
tool ::= "inspect" | "query" | "read_file" | "read_notebook" | "read_output"
"""

_GRAMMARS: dict[Converted, dict[Purpose, str]] = {
    TINY: {"plan": _PLAN, "work": _WORK, "verdict": _VERDICT, "summary": _SUMMARY},
    SMALL: {"plan": _PLAN, "work": _UP_TO_CODE, "verdict": _VERDICT},
    MEDIUM: {"work": _UP_TO_CODE},
}


def converted_fields(model: Converted, request: Request) -> Json:
    grammar = None if request.tools else _GRAMMARS[model].get(request.purpose)
    if grammar and request.step:
        grammar = _for_steps(request.step)
    if grammar and request.may_look:
        grammar = _LOOK + grammar.replace("root ::=", "reply ::=")
    fields: Json = {"temperature": 0, "max_tokens": request.max_tokens or _LONGEST_REPLY}
    return fields | ({"grammar": grammar} if grammar else {})


def _for_steps(due: StepDue) -> str:
    """The code for the next step, or after the last one a closing sentence."""
    reply = rf'"```python\n# step {due.number}\n" code | stop' if due.number else "words"
    if due.has_raised:
        reply += rf' | "Step {due.number}: failed\n" words'
    return f"root ::= {reply}{_STEP_PARTS}"
