"""The kernel's looker in the test's own process, over the variables that it is given."""

from types import SimpleNamespace

import duckdb
import pytest

from goalplan_magics.core.look import Look, LookError
from goalplan_magics.kernel.look.looker import KernelLooker
from goalplan_magics.kernel.run.interrupts import StopSignal
from goalplan_magics.masking import Masker

IS_OLD_DUCKDB = duckdb.__version__.startswith("1.")
READS_RELATIONS = pytest.mark.skipif(IS_OLD_DUCKDB, reason="DuckDB 1 cannot stop a relation")


class Looks:
    def __init__(self, **variables):
        shell, self._stop = SimpleNamespace(user_ns=variables, user_ns_hidden={}), StopSignal()
        redactor = SimpleNamespace(line_for_line=str)
        self.looker = KernelLooker(shell, None, self._stop, Masker(), redactor)

    def query(self, sql, source="db"):
        with self._stop.listening():
            return self.looker.query(sql, source)

    def rows(self, sql, source="db"):
        return list(self.query(sql, source).values[1:])

    def refusal(self, sql, source="db"):
        with pytest.raises(LookError) as caught:
            self.query(sql, source)
        return str(caught.value)

    def inspect(self, name="db"):
        return self._look(Look("inspect", name))

    def read_file(self, path, first_line=1):
        return self._look(Look("read_file", path, first_line))

    def _look(self, look):
        with self._stop.listening():
            return self.looker.look(look, frozenset(), 6000)
