"""How a model is treated. All the help that a small model gets is in `SmallModelPolicy`."""

import ast
import re
from typing import ClassVar

from ..core.model import ModelInfo
from ..core.workspace import Workspace
from ..goals.checks import parse_code
from ..plans.step_tracker import without_reports
from .actions import IsQuotation, Proposal, Reading, split_pieces

_SMALLEST_CAPABLE = 3e9  # parameters
_MAGIC_LINE = re.compile(r"(?m)^([ \t]*)(?:\w+ = )?(?:%%?|!)[a-z./].*")


class Policy:
    """The treatment of a capable model: it is told everything once, and is taken at its word."""

    may_look: ClassVar[bool] = True  # it gets the full brief, with the looks and cell edits
    judges_intent: ClassVar[bool] = True  # as a judge, it is asked about a sentence over checks
    reads_checks_early: ClassVar[bool] = False  # after each piece, and not only after the turn
    starts_afresh_unasked: ClassVar[bool] = False
    most_failures: ClassVar[int] = 3  # pieces in a row, before an attempt counts as stuck

    def goal_order(self, *, has_tools: bool, is_judged: bool, is_on_table: bool) -> str:
        """Word the sentence under a new goal that sets the model to work."""
        return "Work until this goal is met, and then give your findings."

    def only_shows(self, block: str, output: str, *, talks_on: bool) -> bool:
        """Say whether a Python block in a reply is only shown, and is no request to run it.

        `output` is the last piece's. A model that wants code run stops there to wait, so if it
        `talks_on` after its last block, the code is an example.
        """
        return talks_on

    def take_code(self, reading: Reading, is_quotation: IsQuotation, *, is_first: bool) -> Reading:
        """Find code in a working reply that asked for nothing.

        `is_first` says that no piece has just worked.
        """
        return reading

    def add_imports(self, code: str, kernel: Workspace) -> tuple[str, list[str]]:
        """Return the code to propose, and the imports that were added to it."""
        return code, []


class SmallModelPolicy(Policy):
    """The treatment of a model under 3B parameters. docs/goals.md gives the reasons."""

    may_look = False
    judges_intent = False
    reads_checks_early = True
    starts_afresh_unasked = True
    most_failures = 2

    def goal_order(self, *, has_tools: bool, is_judged: bool, is_on_table: bool) -> str:
        run_code = "Run the code that meets this goal."
        use_variables = "Use the variables that exist."  # or it reads the table from a file
        if is_judged:
            return f"{run_code} {use_variables}" if is_on_table else run_code
        if has_tools and is_on_table:  # it takes "code" for a whole script, and makes up the table
            return (
                "Meet this goal in the next notebook cell. Any variables above are already "
                "defined. Give only that cell, with no tests or explanation."
            )
        wanted = "code" if has_tools else "a Python block"  # or it copies the checks, wrongly
        return f"{run_code} {use_variables} Give only {wanted}, with no tests or explanation."

    def only_shows(self, block: str, output: str, *, talks_on: bool) -> bool:
        """Pass over only plain values and copied output, as this model talks on after real code."""
        if not output:
            return False
        try:
            statements = parse_code(block).body
        except SyntaxError:
            lines = _squeezed_lines(block)
            return len(lines & _squeezed_lines(output)) > len(lines) / 2
        nodes = [node for statement in statements for node in ast.walk(statement)]
        are_expressions = all(isinstance(statement, ast.Expr) for statement in statements)
        return bool(nodes) and are_expressions and not any(isinstance(n, ast.Name) for n in nodes)

    def take_code(self, reading: Reading, is_quotation: IsQuotation, *, is_first: bool) -> Reading:
        """Take a Python block, or a reply that is bare code, as a call."""
        prose, pieces = split_pieces(reading.prose, is_quotation)
        if pieces:
            return Reading(prose, tuple(pieces))
        code = without_reports(prose).strip()
        # After code has worked, "mean = 4.2" is a report.
        if is_first and _is_code(code):
            return Reading("", (Proposal(code),))
        return reading

    def add_imports(self, code: str, kernel: Workspace) -> tuple[str, list[str]]:
        """Add missing imports, as this model does not when it is shown the error."""
        return kernel.add_imports(code)


def policy_for(model: ModelInfo, setting: str) -> Policy:
    """Choose by the setting `brief`, else by the model's size. An unknown size is a capable one."""
    is_small = model.parameters is not None and model.parameters < _SMALLEST_CAPABLE
    if setting == "short" or (setting == "auto" and is_small):
        return SmallModelPolicy()
    return Policy()


def _squeezed_lines(text: str) -> set[str]:
    return {"".join(line.split()) for line in text.splitlines()} - {""}


def _is_code(text: str) -> bool:
    """Say whether a reply is Python. Parsing is not enough, as `Done` and `Answer: 42` parse."""
    try:
        statements = parse_code(_MAGIC_LINE.sub(r"\1pass", text)).body
    except SyntaxError:
        return False
    return any(not isinstance(each, ast.Expr | ast.AnnAssign) for each in statements)
