"""Which style sheet a run carries. The whole one in each cell would fill the notebook."""

import sys

from .blocks import stylesheet
from .frame import unexported

# So that it outlasts its cell, which may be cleared, deleted or scrolled out of the page.
_COPY_TO_HEAD = (
    '<img src="data:," alt="" style="display: none" '
    'onerror="document.head.append(this.previousSibling.cloneNode(true))">'
)


class Styles:
    def __init__(self) -> None:
        self._holders: dict[str, str] = {}  # for each page, the cell that has the whole sheet

    def for_run(self, page: str, cell: str) -> str:
        if "google.colab" in sys.modules:  # which shows each cell's outputs in a frame of their own
            return unexported(stylesheet("cards.css"))
        is_holder = page not in self._holders or (cell and self._holders[page] == cell)
        self._holders.setdefault(page, cell)
        whole = stylesheet("cards.css") + _COPY_TO_HEAD
        return unexported(whole if is_holder else stylesheet("essential.css"))
