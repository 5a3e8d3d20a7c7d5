"""The digest of the results that an answer was written from, to tell when it is out of date."""

import hashlib
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from ..analysis.effects import effects_of
from ..analysis.source import identifiers
from ..analysis.tables import adapter_of, shape_of
from ..analysis.values import Namespace, is_imported
from ..core.history import RunRecord
from ..core.work import Basis, Piece
from ..variables.fingerprints import fingerprints

_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")
# A value that the code set is read whole up to these sizes. Of a larger one, the shape counts.
_MOST_ROWS, _MOST_OBJECTS = 20_000, 5_000
_MOST_TABLES = 20


def basis_of(pieces: Sequence[Piece], sources: Sequence[str], namespace: Namespace) -> Basis | None:
    """None if there is nothing to tell by."""
    code = [piece for piece in pieces if piece.code]
    if not (code or sources):
        return None
    results = [_ADDRESS.sub("", piece.shown) for piece in code if piece.shown]
    effects = [effects_of(piece.code, namespace) for piece in code]
    bound = {name for each in effects for name in each.binds}
    for name in sorted({name for each in effects for name in each.changes} & namespace.keys()):
        shape = shape_of(value := namespace[name])
        if not (callable(value) or is_imported(value, namespace)):
            is_read = name in bound and shape[:1] <= (_MOST_ROWS,)
            results.append(f"{name} {shape} {_digest(value, _MOST_OBJECTS) if is_read else ''}")
    for source in sources:
        is_file = source.startswith("./")
        results.append(_file(Path(source)) if is_file else _digest(namespace.get(source)))
    digest = hashlib.sha256("\0".join(results).encode(errors="replace")).hexdigest()
    return Basis(digest[:8], tuple(sources))


def sources_of(runs: Sequence[RunRecord], words: str, namespace: Namespace) -> list[str]:
    """What the model read other than through its code's output. `words` are the task and answer."""
    earlier = (run.replays.basis for run in runs if run.replays)
    found = [source for basis in earlier if basis for source in basis.sources]
    for look in (look for run in runs for look in run.answer.looks):
        if look.tool == "read_file":
            with suppress(ValueError):  # on Windows, another drive has no relative path
                found.append(f"./{Path(os.path.relpath(look.target)).as_posix()}")
        elif look.tool != "read_output":
            found += _named(look.target, namespace, any_case=look.tool == "query")
    pieces = [piece.code for run in runs for piece in run.pieces if piece.code]
    tables = [n for n, value in list(namespace.items()) if n[0] != "_" and adapter_of(value)]
    if any(run.answer.saw_figure for run in runs):
        found += [name for name in _named("\n".join(pieces), namespace) if name in tables]
    if not (found or pieces):  # it answered from earlier in the conversation
        found = [name for name in _named(words, namespace) if name in tables] or tables
        return found[-_MOST_TABLES:]
    return list(dict.fromkeys(found))


def _named(text: str, namespace: Namespace, *, any_case: bool = False) -> Iterator[str]:
    words = set(identifiers(text.lower() if any_case else text))
    for name, value in list(namespace.items()):
        is_named = (name.lower() if any_case else name) in words and name[0] != "_"
        is_data = adapter_of(value) if any_case else not is_imported(value, namespace)
        if is_named and is_data and not callable(value):
            yield name


def _digest(value: object, most_objects: float = float("inf")) -> str:
    """Empty for what two kernels would not agree on, such as a figure."""
    found = fingerprints({"": value}, most_objects)[""]
    return found.digest * found.exact


def _file(path: Path) -> str:
    with suppress(OSError):
        if path.is_dir():
            return str(sorted(each.name for each in path.iterdir() if each.name[0] != "."))
        if path.is_file():
            with path.open("rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()
    return ""
