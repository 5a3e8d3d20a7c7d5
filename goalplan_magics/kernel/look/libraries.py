"""Which data libraries are installed. None is imported."""

from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version

from ...tables import PACKAGES

_OF_INTEREST = (
    *sorted(PACKAGES), "duckdb", "numpy", "scipy", "statsmodels", "scikit-learn",
    "xgboost", "lightgbm", "torch", "matplotlib", "seaborn", "plotly", "altair",
    "xarray", "sqlalchemy", "openpyxl",
)  # fmt: skip


def installed_libraries() -> str:
    """With major and minor versions, which is what changes how code is written."""
    found = []
    for name in _OF_INTEREST:
        with suppress(PackageNotFoundError):
            found.append(f"{name} {'.'.join(version(name).split('.')[:2])}")
    return ", ".join(found)
