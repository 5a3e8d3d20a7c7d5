"""The models that `local`, `local:small` and `local:tiny` stand for."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Converted:
    """A model that its makers publish as plain weights, and that we convert on first use."""

    setting: str
    name: str
    file: str
    quantisation: str

    @property
    def repo(self) -> str:
        return f"HuggingFaceTB/{self.name}"


TINY = Converted("local:tiny", "SmolLM2-135M-Instruct", "smollm2-135m-instruct-q8.gguf", "Q8_0")
SMALL = Converted("local:small", "SmolLM2-1.7B-Instruct", "smollm2-1.7b-instruct-q4.gguf", "Q4_0")
CONVERTED = (SMALL, TINY)  # the stronger first
CONVERTED_WINDOW = 8192

# It calls tools and does not think aloud, so its chat template never rewrites earlier turns.
LAPTOP_REPO = "unsloth/Qwen3-4B-Instruct-2507-GGUF"
LAPTOP_FILE = "Qwen3-4B-Instruct-2507-Q4_K_M.gguf"
# For each slot. At this size the 4B model's two slots take 3.6 GB beside its 2.5 GB of weights.
DEFAULT_WINDOW = 12288

CHOICES = f"local, {SMALL.setting}, {TINY.setting} or local:PATH.gguf"


def converted_named(name: str) -> Converted | None:
    return next((model for model in CONVERTED if model.name == name), None)
