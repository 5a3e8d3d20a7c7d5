"""Show the model, change it with NAME, or test it with --check."""

from ...agent.formats import format_for
from ...app.notebook import Notebook
from ...core.errors import GoalPlanError
from ...core.events import RunStarted
from ...models.endpoint import resolve_endpoint
from ...models.local.catalogue import require_choice
from ...providers import PROVIDERS
from ...settings import GoalPlan, configure, current_settings, is_local
from ...ui.blocks import bar, preformatted
from ...ui.run_view import RunView
from ..flags import read_arguments


def run(notebook: Notebook, view: RunView, line: str) -> None:
    arguments = read_arguments(line, ["check"], anywhere=True)
    if name := arguments.prose.strip("\"'"):
        if is_local(name):
            require_choice(name)
        configure(notebook.shell, "model", name)
    view.show(
        preformatted("\n".join(f"{role:<6} {text}" for role, text in describe_models().items()))
    )
    if "check" in arguments:
        _check(notebook, view)


def describe_models() -> dict[str, str]:
    settings = current_settings()
    judge = _describe(settings, settings.judge_model) if settings.judge_model else "the same"
    return {"Model": _describe(settings, settings.model), "Judge": judge}


def _describe(settings: GoalPlan, model: str) -> str:
    try:
        if is_local(model):
            require_choice(model)
            return f"{model}, on the embedded llama.cpp server"
        endpoint = resolve_endpoint(settings, model)
    except GoalPlanError as error:
        return str(error)
    info = endpoint.info
    return (
        f"{info.name} on {info.host} ({PROVIDERS[info.provider].title}; {info.api} API; "
        f"{format_for(info).name}; "
        f"{f'key from {endpoint.key_env}' if endpoint.key else 'no key'})"
    )


def _check(notebook: Notebook, view: RunView) -> None:
    from ...models.checkup import check_model

    failed = []
    with notebook.run(RunStarted("check"), view) as active:
        for finding in check_model(active):
            view.show(bar(str(finding), "good" if finding.works else "warn"))
            failed += [finding.subject] if finding.fatal else []
    if failed:
        raise GoalPlanError(f"This set-up is not ready: see {' and '.join(failed)} above.")
