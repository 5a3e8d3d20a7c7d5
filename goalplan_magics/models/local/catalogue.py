"""The models that `local` and `local:NAME` stand for, and the grammars that they are held to."""

from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path

from ...core.errors import GoalPlanError
from ...core.model import Purpose, Request, StepDue
from ..apis.wire import Json


@dataclass(frozen=True)
class Converted:
    """A model that its makers publish as plain weights, and that we convert on first use."""

    setting: str
    name: str
    file: str
    quantisation: str
    parameters: int
    weights: tuple[str, ...] = ("model.safetensors",)
    pre_tokenizer: str = "smollm"  # llama.cpp's name for how text is split
    template: str = "smollm2.jinja"

    @property
    def repo(self) -> str:
        return f"HuggingFaceTB/{self.name}"


TINY = Converted(
    "local:tiny", "SmolLM2-135M-Instruct", "smollm2-135m-instruct-q8.gguf", "Q8_0", 135_000_000
)
SMALL = Converted(
    "local:small", "SmolLM2-1.7B-Instruct", "smollm2-1.7b-instruct-q4.gguf", "Q4_0", 1_700_000_000
)
MEDIUM = Converted(
    "local:medium",
    "SmolLM3-3B",
    "smollm3-3b-q4.gguf",
    "Q4_0",
    3_080_000_000,
    ("model-00001-of-00002.safetensors", "model-00002-of-00002.safetensors"),
    "smaug-bpe",
    "smollm3.jinja",
)
CONVERTED = (MEDIUM, SMALL, TINY)  # the stronger first
CONVERTED_WINDOW = 8192

# It calls tools and does not think aloud, so its chat template never rewrites earlier turns.
LAPTOP_REPO = "unsloth/Qwen3-4B-Instruct-2507-GGUF"
LAPTOP_FILE = "Qwen3-4B-Instruct-2507-Q4_K_M.gguf"
# For each slot. At this size the 4B model's two slots take 3.6 GB beside its 2.5 GB of weights.
DEFAULT_WINDOW = 12288

CHOICES = f"local, {MEDIUM.setting}, {SMALL.setting}, {TINY.setting} or local:PATH.gguf"


def own_file(model: str) -> Path:
    """Return the file that `local:PATH.gguf` names."""
    return Path(model.removeprefix("local:")).expanduser()


def require_choice(model: str) -> None:
    """Refuse a `local:` name that is neither one of ours nor a file."""
    names = ["local", *(each.setting for each in CONVERTED)]
    if model in names or own_file(model).is_file():
        return
    words = f"There is no file {own_file(model)}. GoalPlan.model takes {CHOICES}."
    if meant := get_close_matches(model, names, 1, 0.8):
        words = f"There is no model {model}. The choices are {CHOICES}. Did you mean:"
        words += f"\n%goalplan model {meant[0]}"
    raise GoalPlanError(words)


def converted_named(name: str) -> Converted | None:
    return next((model for model in CONVERTED if model.name == name), None)


# Left free, the converted models answer a request for a plan with code, and ramble to the length
# limit. A grammar holds them to the form of a reply. It acts only on sampling, so the prompt and
# its cache are the same with or without one.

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
    """Return a converted model's sampling fields: greedy, with a length limit and a grammar."""
    grammar = None if request.tools else _GRAMMARS[model].get(request.purpose)
    if grammar and request.step:
        grammar = _for_steps(request.step)
    if grammar and request.may_look:
        grammar = _LOOK + grammar.replace("root ::=", "reply ::=")
    fields: Json = {"temperature": 0, "max_tokens": request.max_tokens or _LONGEST_REPLY}
    return fields | ({"grammar": grammar} if grammar else {})


def _for_steps(due: StepDue) -> str:
    """Return a grammar for the next step's code, or after the last step a closing sentence."""
    reply = rf'"```python\n# step {due.number}\n" code | stop' if due.number else "words"
    if due.has_raised:
        reply += rf' | "Step {due.number}: failed\n" words'
    return f"root ::= {reply}{_STEP_PARTS}"
