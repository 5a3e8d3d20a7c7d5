"""What SQL does, judged from its text alone: whether it only reads, and which tables it writes."""

import re

_COMMENT_OR_TEXT = re.compile(r"'[^']*'|--[^\n]*|/\*.*?\*/", re.DOTALL)
_OPENS_A_QUERY = re.compile(
    r"[\s(]*(?:select|with|from|values|show|describe|summarize|pragma[^=]*$)\b", re.IGNORECASE
)
_TABLE = r"""\s+(?:if\s+(?:not\s+)?exists\s+)?(?:\w+\.)*["`\[]?(\w*)"""
# Each has the table as its group. What opens or ends a transaction goes with the writes in it.
_WRITE = re.compile(
    r"(?:\A|;|\)|\bas\s*\()\s*(?:(?:(?:insert|replace|merge)(?:\s+or\s+\w+)?\s+into"
    r"|update(?:\s+or\s+\w+)?|delete\s+from|truncate(?:\s+table)?"
    r"|(?:alter|drop|create)(?!(?:\s+or\s+replace)?\s+temp)(?:\s+or\s+replace|\s+unique)?\s+\w+)"
    rf"{_TABLE}|(?:begin|commit|rollback|savepoint|release)\b)",
    re.IGNORECASE,
)
_PREPARES = re.compile(r"\s*create\s+(?:\w+\s+){1,2}if\s+not\s+exists\b", re.IGNORECASE)
_REMAKE = re.compile(
    r"\b(?:drop\s+table|truncate(?:\s+table)?|create\s+(?:or\s+replace\s+|temp\w*\s+)+table"
    rf"|delete\s+from(?=\s+\S+\s*(?:;|\Z))){_TABLE}",
    re.IGNORECASE,
)


def tables_written(sql: str) -> set[str]:
    """Name the tables that SQL writes to. An empty name stands for a write to no known table."""
    return {name.lower() for name in _WRITE.findall(_COMMENT_OR_TEXT.sub(" ", sql))}


def tables_remade(sql: str) -> set[str]:
    """Name the tables that SQL drops, empties or makes anew, whatever they held."""
    return {name.lower() for name in _REMAKE.findall(_COMMENT_OR_TEXT.sub(" ", sql))}


def only_prepares(sql: str) -> bool:
    """Tell whether SQL only creates things `if not exists`, which is safe to repeat."""
    writes = [each for each in _COMMENT_OR_TEXT.sub(" ", sql).split(";") if tables_written(each)]
    return bool(writes) and all(map(_PREPARES.match, writes))


def is_query(sql: str) -> bool:
    """Tell whether every statement in some SQL only reads."""
    statements = [each for each in _COMMENT_OR_TEXT.sub(" ", sql).split(";") if each.strip()]
    if tables_written(sql) or re.search(r"(?i)\binto\b", " ".join(statements)):
        return False
    return bool(statements) and all(map(_OPENS_A_QUERY.match, statements))
