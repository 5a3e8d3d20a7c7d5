"""A query's files as Python that runs without this package, for an export."""

import inspect
from typing import NamedTuple

from .data_files import copies
from .data_files.opening import Opener
from .data_files.references import as_glob
from .data_files.table import FileTable, Input


class FileCode(NamedTuple):
    sql: str  # the statement, with views in its files' place
    setup: str  # makes those views on the DuckDB connection `db`
    helpers: tuple[str, ...]  # the source of each function that `setup` calls


def file_code(sql: str, workbook: str = "") -> FileCode:
    """Write down how the files are read now. Later, another header or type raises."""
    with Opener() as files:
        statement, views = files.tables(sql, workbook)
    inputs = [each for table in views.values() for each in table.inputs]
    functions = sorted({each.copying.function for each in inputs if each.copying})
    lines = ["import glob"] if views else []
    if functions:
        lines += ["import tempfile", "copies = tempfile.TemporaryDirectory()"]
    for view, table in views.items():
        for each in table.inputs:
            lines.append(f"paths = {_paths(table, each)}")
            if each.copying:
                function, argument = each.copying
                copy = f"{function}(path, {argument!r}, tempfile.mkdtemp(dir=copies.name))"
                lines.append(f"paths = [{copy} for path in paths]")
            variable = f"SET VARIABLE {each.variable} = ?"
            lines.append(f"db.execute({variable!r}, [[glob.escape(path) for path in paths]])")
        lines += [f"db.execute({_string(text)}).fetchall()" for text in table.checks]
        lines += [f"db.execute({_string(text)})" for text in table.statements(view)]
    helpers = (inspect.getsource(getattr(copies, function)).strip() for function in functions)
    return FileCode(statement, "\n".join(lines), tuple(helpers))


def _paths(table: FileTable, files: Input) -> str:
    """Keep a glob, so that it finds new files, unless its files are read in different ways."""
    patterns = [as_glob(pattern) for pattern in table.reference.patterns]
    if len(table.inputs) > 1 or patterns == files.paths:
        return repr(files.paths)
    found = " + ".join(f"sorted(glob.glob({pattern!r}, recursive=True))" for pattern in patterns)
    return f"[path for path in {found} if '~$' not in path]"


def _string(text: str) -> str:
    is_plain = all(line.isprintable() for line in text.split("\n")) and '"""' not in text
    return f'r"""\n{text}\n"""' if is_plain and "\n" in text else repr(text)
