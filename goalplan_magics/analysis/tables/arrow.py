"""Arrow, whose tables cannot be changed."""

from typing import Any

from .adapter import Adapter


class Arrow(Adapter):
    packages = ("pyarrow",)
    frames = ("pyarrow.Table", "pyarrow.RecordBatch")

    def column_names(self, frame: Any) -> list[object]:
        return list(frame.schema.names)
