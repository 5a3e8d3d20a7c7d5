"""Running a check once, and saying which values made it pass or fail."""

import ast

from ...core.text import Mask
from ...introspection.objects import ABSENT
from .assert_recorder import RECORDER
from .assert_values import AssertValues, Failed
from .execute import Shell, evaluate

_FILE = "<check>"


class CheckRun:
    """It runs in a copy of the namespace, so that its set-up leaves no names behind."""

    def __init__(self, shell: Shell, check: str, mask: Mask, hide_labels: Mask) -> None:
        self.failure = self.failure_without_rows = self.seen = ""
        self.rebound: dict[str, object] = {}  # the variables that it hid, with its own values
        self._shell, self._tree = shell, ast.parse(check)
        self.values = AssertValues(self._tree, mask, is_check=True, hide_labels=hide_labels)

    def run(self) -> None:
        """An exception in the check is the caller's to report."""
        shell, values = self._shell, self.values
        self._instrument(self._tree)
        before = shell.user_global_ns | shell.user_ns
        scope = values.scope = before | {RECORDER: values}
        try:
            evaluate(shell, ast.fix_missing_locations(self._tree), _FILE, scope)
            self.seen = values.passed()
        except Failed as failed:
            self.failure, self.failure_without_rows = str(failed), failed.without_rows
        finally:
            after = {name: scope.get(name, ABSENT) for name in before}
            self.rebound = {name: now for name, now in after.items() if now is not before[name]}
            values.let_go()

    def _instrument(self, node: ast.AST) -> None:
        """Each `assert` becomes an `if` that raises, which -O cannot turn off either."""
        for _, block in ast.iter_fields(node):
            for place, child in enumerate(block if isinstance(block, list) else ()):
                if isinstance(child, ast.Assert):
                    claim, failure = self.values.rewrite(child)
                    as_if = ast.If(claim, [ast.Pass()], [ast.Raise(failure)])
                    block[place] = ast.copy_location(as_if, child)
                elif isinstance(child, ast.AST):
                    self._instrument(child)
