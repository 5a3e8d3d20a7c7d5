"""Where our files go. This loads with the extension, so it stays light."""

from pathlib import Path

from .settings import GoalPlan

# A relative `home` must not follow the working directory when code changes it.
_FIRST_FOLDER = Path().absolute()


def journal_path(settings: GoalPlan, kernel_id: str | None) -> Path | None:
    """Return where that kernel's journal goes, or None if it keeps none."""
    if not kernel_id or not settings.journal:
        return None
    return home_folder(settings) / "journals" / f"{kernel_id}.jsonl"


def home_folder(settings: GoalPlan) -> Path:
    return _FIRST_FOLDER / Path(settings.home).expanduser()
