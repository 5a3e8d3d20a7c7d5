"""Running a check once, and saying which values made it pass or fail."""

import ast

from ...core.text import Mask
from .assert_values import RECORDER, AssertValues, Failed
from .execute import Shell, evaluate

_FILE = "<check>"


class CheckRun:
    """It runs in a copy of the namespace, so that its set-up leaves no names behind."""

    def __init__(self, shell: Shell, check: str, mask: Mask) -> None:
        self.failure = self.seen = ""
        self._shell, self._tree = shell, ast.parse(check)
        self.values = AssertValues(self._tree, mask)

    def run(self) -> None:
        """An exception in the check is the caller's to report."""
        shell, values = self._shell, self.values
        self._instrument(self._tree)
        values.scope = shell.user_global_ns | shell.user_ns | {RECORDER: values}
        try:
            evaluate(shell, ast.fix_missing_locations(self._tree), _FILE, values.scope)
            self.seen = values.passed()
        except Failed as failed:
            self.failure = str(failed)
        finally:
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
