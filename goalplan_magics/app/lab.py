"""The cache lab: sending one loop in several ways, called arms, and comparing their cost."""

import inspect
import time
from collections.abc import Sequence
from typing import Any

from ..cache.arms import BUILT_IN, STANDARD, Arm
from ..cache.lab import Lab
from ..cache.prices import dollars
from ..core.errors import GoalPlanError
from ..core.events import RunStarted
from ..core.text import nearest
from ..ui.blocks import note
from ..ui.charts import lab_chart, lab_progress
from ..ui.consent import ask_yes_or_no
from ..ui.run_view import RunView
from .notebook import Notebook


def run_lab(
    notebook: Notebook,
    view: RunView,
    arms: Sequence[str],
    *,
    turns: int | None = None,
    prefix: int | None = None,
    yes: bool = False,
) -> None:
    """Run the arms with these names, or else the standard ones. If that costs money, ask first."""
    chosen = _chosen_arms(notebook, arms)
    with notebook.run(RunStarted("lab"), view) as run:
        if run.model_info("agent").is_outside:
            raise GoalPlanError(
                "The lab shapes each request, and an outside agent makes its own. Use a model:\n"
                '%config GoalPlan.agent = ""'
            )
        lab = Lab(run, chosen, turns, prefix)
        view.show(note(_estimate(lab)))
        if not (lab.is_free or yes):
            _require_consent(notebook, view)
        try:
            _run_arms(lab, view)
        finally:
            sent = {result.name: result.last for result in lab.results if result.last}
            notebook.session.recorder.last_in_lab = sent


def _chosen_arms(notebook: Notebook, names: Sequence[str]) -> dict[str, Arm]:
    """Return the arms by name. `append` always runs first, as the rest are measured by it."""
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
    """Tell the user's own arm from a function such as `numpy.append`, which has an arm's name."""
    if not inspect.isfunction(value):
        return False
    parameters = list(inspect.signature(value).parameters)
    return parameters == ["request", "turn"] or (
        len(parameters) == 2 and value.__module__ == "__main__"
    )


def _estimate(lab: Lab) -> str:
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


def _run_arms(lab: Lab, view: RunView) -> None:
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
