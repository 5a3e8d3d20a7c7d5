"""Send one loop in five ways and compare: [--turns N] [--prefix N] [--yes] [ARMS], --playground."""

import inspect
import time
from typing import TYPE_CHECKING, Any

from ...app.notebook import Notebook
from ...cache.arms import BUILT_IN, STANDARD, Arm
from ...cache.prices import dollars
from ...core.errors import GoalPlanError
from ...core.events import RunStarted
from ...ui.blocks import note
from ...ui.consent import ask_yes_or_no
from ...ui.run_view import RunView
from ..flags import nearest, read_arguments

if TYPE_CHECKING:
    from ...cache.lab import Lab


def run(notebook: Notebook, view: RunView, line: str) -> None:
    from ...cache.lab import Lab

    arguments = read_arguments(line, ["yes", "playground"], ["turns", "prefix"], anywhere=True)
    if "playground" in arguments:
        from ...ui.playground import show_playground

        show_playground(view.screen)
        return
    arms = _chosen_arms(notebook, arguments.prose.replace(",", " ").split())
    with notebook.run(RunStarted("lab"), view) as active:
        lab = Lab(active, arms, arguments.number("turns"), arguments.number("prefix"))
        view.show(note(_estimate(lab)))
        if not lab.is_free and "yes" not in arguments:
            _require_consent(notebook, view)
        try:
            _run_arms(lab, view)
        finally:
            sent = {result.name: result.last for result in lab.results if result.last}
            notebook.session.recorder.last_in_lab = sent


def _chosen_arms(notebook: Notebook, names: list[str]) -> dict[str, Arm]:
    """`append` always runs, and first, as the others are measured against it."""
    arms = {"append": BUILT_IN["append"]}
    for name in names or ["all"]:
        own: Any = notebook.shell.user_ns.get(name)
        if name == "all":
            arms |= STANDARD
        elif name not in BUILT_IN and callable(own):
            arms[name] = own
        elif name in BUILT_IN and _is_an_arm(own) and own is not BUILT_IN[name]:
            arms[f"{name} (yours)"] = own
        elif name in BUILT_IN:
            arms[name] = BUILT_IN[name]
        else:
            raise GoalPlanError(
                f"There is no arm {name!r}. Did you mean {nearest(name, BUILT_IN)}? "
                "An arm of your own is a function of (request, turn), given by its name."
            )
    return arms


def _is_an_arm(value: object) -> bool:
    """Not so `numpy.append`, or a library's `window`, that was imported under a built-in's name."""
    if not inspect.isfunction(value):
        return False
    parameters = list(inspect.signature(value).parameters)
    return parameters == ["request", "turn"] or (
        len(parameters) == 2 and value.__module__ == "__main__"
    )


def _estimate(lab: "Lab") -> str:
    words = (
        f"The lab sends {lab.requests} requests to {lab.model.name} on {lab.model.host}: "
        f"up to about {lab.most_tokens:,} tokens"
    )
    words += f", and whatever {' and '.join(lab.own)} may add." if lab.own else "."
    if lab.is_free:
        return words
    if (cost := lab.most_cost()) is None:
        return f"{words} This model's price is not known."
    return f"{words} That is up to about {dollars(cost)} at its list price."


def _require_consent(notebook: Notebook, view: RunView) -> None:
    agreed = ask_yes_or_no(view.screen, notebook.stop, "Run the lab?")
    if agreed is None:
        raise GoalPlanError("Nobody can be asked here, so nothing was sent. Add --yes to allow it.")
    if not agreed:
        raise GoalPlanError("The lab was not run, and nothing was sent.")


def _run_arms(lab: "Lab", view: RunView) -> None:
    from ...ui.charts import lab_chart, lab_progress

    began, printed = time.monotonic(), 0
    slot = view.show(lab_progress(lab, 0))

    def show_progress() -> None:
        nonlocal printed
        progress = lab_progress(lab, time.monotonic() - began)
        slot.draw(progress)
        if view.screen.is_terminal and printed < lab.done < lab.requests:
            printed = lab.done
            view.show(progress)

    try:
        lab.run_arms(show_progress)
    finally:  # after a Stop or a failure, the finished arms have still been paid for
        view.screen.release(slot)
        view.show(lab_chart(lab))
