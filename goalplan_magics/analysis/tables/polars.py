"""polars."""

from .adapter import Adapter


class Polars(Adapter):
    packages = ("polars",)
    frames = ("polars.DataFrame",)
    series = ("polars.Series",)
    changing_methods = frozenset(
        {"append", "drop_in_place", "extend", "insert_column", "replace_column", "scatter"}
    )
    in_place_keyword = "in_place"
