"""The embedded server on local:small: what its tuning gains, and what a restart reads again."""

import secrets
import statistics
import tempfile
from pathlib import Path

from goalplan_magics.models.local.files import ModelFile
from goalplan_magics.models.local.server import start_server

from ._arms import Kernel
from ._real_model import model_file, real_model, verdict

_MODEL = "local:small"
_PROMPT_TOKENS, _REPLY_TOKENS, _REPLIES = 600, 48, 3


def _speeds(file: ModelFile, *, tuned: bool) -> tuple[float, float]:
    """Tokens a second, by the server's own clock: of the prompt, and of a reply after it."""
    server = start_server(file, secrets.token_urlsafe(18), slots=1, tuned=tuned)
    text = " ".join(f"Row {n} sold {n * 7 % 31} loaves." for n in range(_PROMPT_TOKENS))
    prompt = server.ask("/tokenize", {"content": text})["tokens"][:_PROMPT_TOKENS]
    body = {"prompt": prompt, "n_predict": _REPLY_TOKENS, "ignore_eos": True, "temperature": 0}
    timings = [server.ask("/completion", body)["timings"] for _ in range(_REPLIES)]
    writing = statistics.median(each["predicted_per_second"] for each in timings)
    return timings[0]["prompt_per_second"], writing


def _across_a_restart(folder: Path) -> tuple[dict, dict]:
    """The ledger's row for the last request before it, and for the first after it."""
    env = {"GOALPLAN_JOURNAL": "on", "GOALPLAN_HOME": str(folder), "IPYTHONDIR": str(folder)}
    rows, kernel_id = [], None
    for words in ("count the loaves that each shop sold", "and draw a chart of them"):
        with Kernel(folder, env | {"GOALPLAN_MODEL": _MODEL}, kernel_id) as kernel:
            kernel.ok(f"%load_ext goalplan_magics\n%plan {words}")
            rows.append(kernel.value("gp.ledger().rows()")[-1])
            kernel_id = kernel.id
    return rows[0], rows[1]


def main() -> bool:
    with real_model(_MODEL), tempfile.TemporaryDirectory() as folder:
        file = model_file(_MODEL)
        (read, wrote), (reads, writes) = (_speeds(file, tuned=tuned) for tuned in (False, True))
        Path(folder, "models").symlink_to(file.path.parent)
        before, after = _across_a_restart(Path(folder))
    print(f"Prompt tokens a second, tuned ÷ not: {reads:.1f} ÷ {read:.1f} = {reads / read:.2f}")
    figure = f"{writes:.1f} ÷ {wrote:.1f} = {writes / wrote:.2f}"
    is_faster = verdict("Reply tokens a second, tuned ÷ not", figure, "over 1", writes > wrote)
    twice = max(before["prompt_tokens"] - after["cached_tokens"], 0)
    figure = f"{twice} of {before['prompt_tokens']}"
    return verdict("Tokens read twice across a restart", figure, "0", not twice) and is_faster
