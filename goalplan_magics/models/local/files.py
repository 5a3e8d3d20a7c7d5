"""Getting a model's GGUF file: from the user, from its hub, or by conversion."""

import os
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...core.errors import GoalPlanError
from ...core.text import one_line
from .catalogue import (
    CONVERTED,
    LAPTOP_FILE,
    LAPTOP_REPO,
    SMALL,
    TINY,
    Converted,
    own_file,
    require_choice,
)

Report = Callable[[str, str], None]  # ("status" or "notice", a message)


@dataclass(frozen=True)
class ModelFile:
    path: Path
    name: str
    is_converted: bool = False


class _HubRefused(GoalPlanError):
    """The hub answered, and will not give us this file."""


def obtain(model: str, home: Path, report: Report) -> ModelFile:
    """Return the file of a `local` model, downloading and converting it if need be."""
    if model == "local":
        return _best_available(home, report)
    if chosen := next((each for each in CONVERTED if each.setting == model), None):
        return _converted(chosen, home, report)
    require_choice(model)
    return ModelFile(own_file(model), own_file(model).stem)


def _best_available(home: Path, report: Report) -> ModelFile:
    """Return the laptop model, or the strongest smaller one that the hub will give us."""
    try:
        return ModelFile(_download(LAPTOP_REPO, LAPTOP_FILE, report), Path(LAPTOP_FILE).stem)
    except _HubRefused as refusal:
        report("notice", f"{refusal} Using {SMALL.setting} instead, which is weaker.")
    try:
        return _converted(SMALL, home, report)
    except _HubRefused as refusal:
        report("notice", f"{refusal} Using {TINY.setting} instead, which is far weaker.")
    return _converted(TINY, home, report)


def _converted(model: Converted, home: Path, report: Report) -> ModelFile:
    target = home / "models" / model.file

    def progress(share: float) -> None:
        report("status", f"Converting {model.repo} for llama.cpp, once: {share:.0%}")

    if not target.exists():
        from .convert import write_gguf

        names = ("config.json", "tokenizer.json", *model.weights)
        sources = [_download(model.repo, name, report) for name in names]
        target.parent.mkdir(parents=True, exist_ok=True)
        # Renamed when whole, so that no kernel ever loads half a file.
        with tempfile.TemporaryDirectory(dir=target.parent) as folder:
            write_gguf(model, Path(folder, target.name), sources, progress)
            os.replace(Path(folder, target.name), target)
    return ModelFile(target, model.name, is_converted=True)


def _download(repo: str, name: str, report: Report) -> Path:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache
    from tqdm import tqdm

    if isinstance(cached := try_to_load_from_cache(repo, name), str):
        return Path(cached)

    class Progress(tqdm):  # type: ignore[misc]
        def __init__(self, *args: Any, **options: Any) -> None:
            super().__init__(*args, **options | {"disable": False, "mininterval": 0.5})

        def display(self, *_: object, **__: object) -> None:
            size = f"{self.n / 1e6:,.0f} of {(self.total or 0) / 1e6:,.0f} MB"
            report("status", f"Downloading {repo}: {size}")

    try:
        return Path(hf_hub_download(repo, name, tqdm_class=Progress))
    except Exception as error:
        status = _http_status(error) or _http_status(error.__cause__)
        if status in (401, 403, 404):
            raise _HubRefused(f"Hugging Face refused {repo} ({status}).") from None
        raise GoalPlanError(
            f"The download of {repo} failed: {one_line(str(error), 160)}\n"
            "Check the connection and the disk, and run the cell again."
        ) from None


def _http_status(error: BaseException | None) -> int | None:
    return getattr(getattr(error, "response", None), "status_code", None)
