"""A run as ordinary notebook cells."""

import base64
from typing import Any

from ..core.plan import find_steps
from ..core.text import Mask, encodable, map_strings, paragraphs
from .escape_markdown import escape_line, escape_markdown, fenced
from .work import Piece, WorkDone

Cell = dict[str, Any]  # in notebook format, without an id

_WIDGET_VIEW = "application/vnd.jupyter.widget-view+json"
_ENCODED = ("image/png", "image/jpeg", "image/gif", "image/webp", "application/pdf")


class CellMaker:
    """Makes the cells of runs in order, with one heading for those on the same plan or goal."""

    def __init__(self, mask: Mask, *, outputs: bool) -> None:
        self._mask, self._with_outputs = mask, outputs
        self._introduced: set[object] = set()

    def markdown(self, text: str) -> Cell:
        return {"cell_type": "markdown", "metadata": {}, "source": self._clean(text)}

    def code(self, source: str, outputs: tuple[dict[str, Any], ...] = ()) -> Cell:
        return {
            "cell_type": "code",
            "metadata": {},
            "source": self._clean(source).strip("\n"),
            "execution_count": None,
            "outputs": [self._output(output) for output in outputs if self._with_outputs],
        }

    def work(self, run: WorkDone) -> list[Cell]:
        cells, step = [], None
        if run.subject not in self._introduced:
            self._introduced.add(run.subject)
            cells.append(self.markdown(self._introduction(run)))
        steps = find_steps(self._mask(run.plan.plan)) if run.plan else []
        titles = {found.number: found.title for found in steps}
        for piece in run.pieces:
            if not piece.ok and not piece.changes:
                continue
            if piece.step in titles and piece.step != step:
                step = piece.step
                cells.append(self.markdown(f"### Step {step}. {escape_line(titles[step])}"))
            cells.append(self.code(piece.code, piece.outputs) if piece.ok else self._flag(piece))
        return cells

    def checks(self, run: WorkDone) -> list[Cell]:
        """Only a check that passed becomes code: the others would stop the notebook."""
        if not run.goal or not run.goal.goal.checks:
            return []
        checks, states = run.goal.goal.checks, run.goal.states
        open_checks = "\n".join(check for check in checks if states.get(check) != "met")
        heading = paragraphs(
            f"### Checks: {escape_line(self._mask(run.goal.goal.intent), 80)}",
            open_checks
            and f"**These had not passed when the run ended:**\n\n{fenced(open_checks)}",
        )
        passed = [self.code(check) for check in checks if states.get(check) == "met"]
        return [self.markdown(heading), *passed]

    def _introduction(self, run: WorkDone) -> str:
        task = run.plan.task if run.plan else run.goal.goal.intent if run.goal else ""
        title, _, rest = self._mask(task).strip().partition("\n")
        body = run.plan.plan if run.plan else ""
        criteria = "\n".join(f"- {item}" for item in run.goal.goal.criteria) if run.goal else ""
        # Masked before it is escaped, which would hide a secret from the mask.
        parts = (escape_markdown(self._mask(part)) for part in (rest, body, criteria))
        return paragraphs(f"## {escape_line(title, len(title) + 1)}", *parts)

    def _flag(self, piece: Piece) -> Cell:
        return self.markdown(
            "**A failed try is left out here, but it changed variables before it failed** "
            f"({escape_line(piece.changes)}). Later cells may rely on that.\n\n{fenced(piece.code)}"
        )

    def _output(self, output: dict[str, Any]) -> dict[str, Any]:
        if "text" in output:
            return output | {"text": self._clean(output["text"])}
        data = {
            kind: _as_text(value) if kind in _ENCODED else map_strings(value, self._clean)
            for kind, value in output["data"].items()
            if kind != _WIDGET_VIEW  # which would not outlive the kernel
        }
        return output | {"data": data}

    def _clean(self, text: str) -> str:
        return encodable(self._mask(text))


def cells_to_keep(runs: list[WorkDone], mask: Mask) -> list[Cell]:
    """Each cell names its run, so that the front end does not insert a run twice."""
    maker, cells = CellMaker(mask, outputs=True), []
    for run in runs:
        for cell in maker.work(run) + (maker.checks(run) if run is runs[-1] else []):
            cells.append(cell | {"metadata": {"goalplan_run": run.id}})
    return cells


def _as_text(value: Any) -> Any:
    return base64.b64encode(value).decode() if isinstance(value, bytes) else value
