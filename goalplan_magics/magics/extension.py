"""The IPython extension: the magics with their help, and loading and unloading them.

`%load_ext` stays light, as the rest of the package is imported by the first magic.
"""

import os
import re
import tokenize
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from IPython.core.magic import (
    Magics,
    cell_magic,
    line_cell_magic,
    line_magic,
    magics_class,
    no_var_expand,
)
from IPython.core.prefilter import PrefilterChecker
from traitlets import Int

from ..core.errors import GoalPlanError
from ..kernel.cells import CellWatcher
from ..kernel.scope import NotebookFile, current_scope, lasting_kernel_id
from ..magic_names import CELL_MAGICS, LINE_MAGICS, PROSE_MAGIC, PROSE_MAGICS, read_magic_cell
from ..settings import GoalPlan, current_settings, journal_path, settings_of
from .completion import add_completion, remove_completion

if TYPE_CHECKING:
    from ..app.notebook import Notebook

_LINE = re.compile(rf"([ \t]*)%({PROSE_MAGIC})[ \t]+(?!\?+\s*$)(\S.*)", re.DOTALL)


@magics_class
class GoalPlanMagics(Magics):
    """Registers each magic, and passes its text to lines.py or commands.py."""

    def __init__(self, shell: Any, settings: GoalPlan) -> None:
        super().__init__(shell)
        self.settings = settings
        self.no_automagic = NoAutomagic(shell=shell, prefilter_manager=shell.prefilter_manager)  # type: ignore[no-untyped-call]
        self._notebook: Notebook | None = None
        # With the shell, so that cells recorded before the first magic outlive %reload_ext.
        self.cells: CellWatcher = shell.meta.setdefault("goalplan_cells", CellWatcher(shell))
        self.cells.shared, self.cells.on_failure = _shared, self._offer_fix
        self._file = NotebookFile()

    def notebook(self) -> "Notebook":
        """Return the notebook that the magics act on, which is made on first use."""
        if self._notebook is None:
            from ..app import cell_bar
            from ..app.notebook import Notebook
            from ..app.session import session_for

            session = session_for(current_scope())
            self._notebook = Notebook(self.shell, session, self.cells, self._file, cell_bar)
        return self._notebook

    def _perform(self, magic: Callable[..., None], *text: str) -> None:
        from .lines import run_magic

        run_magic(self.notebook(), magic, *text)

    def _offer_fix(self) -> None:
        if self.cells.failed and self.cells.failed.cell_id:  # only then can a page place a button
            self.notebook().offer_fix()

    def close(self) -> None:
        if self._notebook:
            self._notebook.close()

    @no_var_expand
    @line_cell_magic
    def plan(self, line: str, cell: str = "") -> None:
        """Ask the model for a numbered plan. Nothing runs until you approve it.

        %plan TASK      make a plan, which replaces the pending one (%%plan for several lines)
        %plan           show the pending plan
        %plan --clear   drop it
        %plan --fresh   ask the model, though the cell keeps a plan
        %plan --yes     let the model look at your data without asking
        """
        from . import lines

        self._perform(lines.plan, line, cell)

    @no_var_expand
    @line_cell_magic
    def go(self, line: str, cell: str = "") -> None:
        """Run the pending plan in this kernel, asking before each piece of code.

        %go [--yes] [--keep-going] [--skip N,M] [--as-shown] [FLAGS FOR KEPT WORK] [WORDS]

        --yes          allow its code without asking
        --keep-going   do not fail the cell when the run stops short
        --skip N,M     leave these steps out
        --as-shown     confirm the ticks, after a change that lost track of a step
        --fresh        ask the model, though the cell keeps earlier work
        --repair       if the kept code or a check fails, have the model go on from there
        --tidy         have the finished work rewritten, and keep that if its values are equal
        --refresh      if the kept answer is out of date, have it written again
        WORDS          guidance for the model, such as what to do in place of denied code
        """
        from . import lines

        self._perform(lines.go, line, cell)

    @no_var_expand
    @line_cell_magic
    def ask(self, line: str, cell: str = "") -> None:
        """Ask a question, in the same conversation. You are asked before any code runs.

        %ask [FLAGS] QUESTION      (%%ask for several lines)

        --yes      allow its code without asking
        --fresh    ask the model, though the cell keeps an answer
        --repair   if the kept code fails, have the model go on from there
        --tidy     have the finished work rewritten, and keep that if its values are equal
        --refresh  if the kept answer is out of date, have it written again
        """
        from . import lines

        self._perform(lines.ask, line, cell)

    @no_var_expand
    @line_magic
    def fix(self, line: str) -> None:
        """Send the last cell that failed, with its traceback, and get a correction to accept.

        %fix [--yes] [WORDS]

        --yes   allow the code with which the agent looks around, without asking
        WORDS   anything else that it should know
        """
        from . import lines

        self._perform(lines.fix, line)

    @no_var_expand
    @line_magic("goal")  # type: ignore[arg-type]
    def steer_goal(self, line: str) -> None:
        """Show and steer goals. Without an ID, each acts on the latest goal that it can.

        %goal [ID]                         show it
        %goal resume [ID] [FLAGS] [WORDS]  go on with a paused goal; takes the flags of %%goal
        %goal retry [ID] [FLAGS]           copy an ended goal into a new one, and run that
        %goal add [ID] TEXT                add a criterion, or an assert as a check
        %goal drop [ID] N                  remove the line with that number on its card
        %goal edit [ID]                    change its text
        %goal abandon [ID]                 end it
        %goal save [ID] NAME               write a satisfied goal to the project, as a skill
        %goal list                         every goal of this notebook
        """
        from . import lines

        self._perform(lines.steer_goal, line)

    @no_var_expand
    @cell_magic("goal")  # type: ignore[arg-type]
    def new_goal(self, line: str, cell: str) -> None:
        """Work until a goal is met. Bullets are for the judge, assert lines for the kernel.

        %%goal [FLAGS]
        Clean `sales` into `tidy`
        - no row is dropped without a printed reason
        assert tidy["date"].is_monotonic_increasing

        --turns N      give up after N turns
        --attempts N   when it is stuck, undo its changes and start afresh, N attempts in all
        --agree        solve it again, until two solutions give the same values
        --checks-only  ask no judge: only the assert lines decide
        --yes          allow its code without asking
        --keep-going   do not fail the cell when the goal ends unsatisfied
        --sub          make it a child of the latest unfinished goal
        --protect A,B  put these variables back whenever the agent changes them
        --fresh        ask the model, though the cell keeps earlier work
        --repair       if the kept code or a check fails, have the model go on from there
        --tidy         have the finished work rewritten, and keep that if its values are equal
        --refresh      if the kept answer is out of date, have it written again
        """
        from . import lines

        self._perform(lines.new_goal, line, cell)

    @no_var_expand
    @line_magic
    def goalplan(self, line: str) -> None:
        """Show the status of this kernel's agent, and list the commands for everything else."""
        from . import commands

        self._perform(commands.goalplan, line)


def load(shell: Any) -> None:
    settings = settings_of(shell)
    magics = GoalPlanMagics(shell, settings)
    shell.configurables.append(settings)
    shell.register_magics(magics)
    shell.prefilter_manager.sort_checkers()
    shell.input_transformers_cleanup.insert(0, keep_prose_as_typed)
    add_completion(shell, magics)
    magics.cells.start()
    if _has_journal(settings):
        magics.notebook().perform(lambda *_: None)  # which restores it, and says what came back


def unload(shell: Any) -> None:
    magics = shell.magics_manager.registry.pop(GoalPlanMagics.__name__)
    magics.close()
    for kind, names in (("line", LINE_MAGICS), ("cell", CELL_MAGICS)):
        table = shell.magics_manager.magics[kind]
        for name in names:
            if getattr(table.get(name), "__self__", None) is magics:
                del table[name]
    for configurable in (magics, magics.settings):
        shell.configurables.remove(configurable)
    shell.prefilter_manager.unregister_checker(magics.no_automagic)
    shell.input_transformers_cleanup.remove(keep_prose_as_typed)
    remove_completion(shell)
    magics.cells.stop()


def _shared() -> frozenset[str]:
    """Return the words of the `share` setting, which say what to record of the user's cells."""
    try:
        if words := current_settings().share:
            from ..core.sharing import read_share

            return read_share(words)
    except GoalPlanError:  # the next request reports it
        pass
    return frozenset()


def _has_journal(settings: GoalPlan) -> bool:
    try:
        path = journal_path(settings.resolved(), lasting_kernel_id())
    except GoalPlanError:  # a bad setting is reported by the first magic, and must not stop loading
        return False
    return path is not None and os.path.exists(path)


# Keeping IPython from reading prose as code, and code as our magics.


class NoAutomagic(PrefilterChecker):
    """Stops `go` from meaning `%go`. A cell that holds only that must not run a plan."""

    priority = Int(650)  # just ahead of IPython's own automagic

    def check(self, line_info: Any) -> Any:
        if line_info.ifun in PROSE_MAGICS and not line_info.esc:
            manager: Any = self.prefilter_manager
            return manager.get_handler_by_name("normal")
        return None


def keep_prose_as_typed(lines: list[str]) -> list[str]:
    """Rewrite our magics as calls, before IPython takes `?` for help or `\\` for a line break."""
    source = "".join(lines)
    if (cell := read_magic_cell(source)) and cell.percents == "%%":
        # IPython refuses an empty body, and the whole goal may be on the first line.
        body = cell.body or "\n"
        return [f"get_ipython().run_cell_magic({cell.name!r}, {cell.line!r}, {body!r})\n"]
    if cell and cell.body.strip():  # a line magic with a kept part, which travels on its line
        line = f"{cell.line}\n{cell.body}"
        return [f"get_ipython().run_line_magic({cell.name!r}, {line!r})\n"]
    if source.lstrip().startswith("%%"):
        return lines
    rewritten: list[str] = []
    for line in lines:
        if (magic := _LINE.fullmatch(line)) and not _inside_statement(rewritten):
            call = f"get_ipython().run_line_magic({magic[2]!r}, {magic[3].strip()!r})"
            rewritten.append(f"{magic[1]}{call}\n")
        else:
            rewritten.append(line)
    return rewritten


# IPython's mark for "skip me when judging whether input is complete". Without it a terminal
# would run `%%goal` at the first Enter.
keep_prose_as_typed.has_side_effects = True  # type: ignore[attr-defined]


def _inside_statement(lines: list[str]) -> bool:
    """Say whether the next line would be in a string or brackets, as in `(x\\n%go + 1)`."""
    python = (line for line in lines if not line.lstrip().startswith(("%", "!")))
    try:
        for _ in tokenize.generate_tokens(python.__next__):
            pass
    except (tokenize.TokenError, SyntaxError):
        return True
    return False
