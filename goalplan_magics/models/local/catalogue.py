"""The models that `local`, `local:medium`, `local:small` and `local:tiny` stand for."""

from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path

from ...core.errors import GoalPlanError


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
    """The file of `local:PATH.gguf`."""
    return Path(model.removeprefix("local:")).expanduser()


def require_choice(model: str) -> None:
    """Refuses a `local:` name that is neither one of ours nor a file."""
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
