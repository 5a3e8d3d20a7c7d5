"""Only the adapters know the table libraries."""

import ast
import re
import subprocess
import sys
from pathlib import Path

import goalplan_magics

ROOT = Path(goalplan_magics.__file__).parent
LIBRARY = re.compile(r"(geo)?pandas|polars|pyarrow|(Geo)?DataFrame|LazyFrame|Series|RecordBatch")


def names_in(path):
    """Identifiers, imports, and strings that are a dotted name. Prose does not count."""
    for node in ast.walk(ast.parse(path.read_bytes())):
        for _, value in ast.iter_fields(node):
            if isinstance(value, str) and re.fullmatch(r"[\w.]+", value):
                yield from value.split(".")


def test_no_other_module_names_a_table_library_or_its_classes():
    naming = {
        path.parent if path.parent.name == "tables" else path
        for path in ROOT.rglob("*.py")
        if any(map(LIBRARY.fullmatch, names_in(path)))
    }
    assert naming == {ROOT / "tables"}


def test_asking_the_adapters_imports_no_library():
    script = (
        "import sys, goalplan_magics.tables as tables\n"
        "assert not (tables.is_table([]) or tables.storage_of(list) or tables.classes_of())\n"
        "assert not {*tables.PACKAGES, 'numpy'} & set(sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script], cwd=ROOT.parent).returncode == 0
