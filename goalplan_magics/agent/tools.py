"""The tools that a model is offered. One model gets the same bytes in every kernel and mode."""

from functools import partial

from ..core.model import Tool

_STRING = {"type": "string"}


def _tool(name: str, description: str, /, **properties: object) -> Tool:
    schema = {"type": "object", "properties": properties, "required": list(properties)}
    return Tool(name, description, schema | {"additionalProperties": False})


def _integer(description: str) -> dict[str, str]:
    return {"type": "integer", "description": description}


_run_python = partial(
    _tool,
    "run_python",
    "Run Python in the user's notebook kernel. Returns what it prints or raises.",
    code=_STRING,
    step=_integer("The one step of the approved plan that this code is for, or 0."),
)
RUN_PYTHON = _run_python(
    once={
        "type": "boolean",
        "description": "True if a rerun of the notebook must not repeat it: an INSERT, an email.",
    },
)
ASK_USER = _tool(
    "ask_user",
    "Ask the user what only they can know or decide. Work pauses until they answer.",
    question=_STRING,
    choices={"type": "array", "items": _STRING},
)
GIVE_UP = _tool("give_up", "Say that the task cannot be done honestly, and why.", reason=_STRING)
SHORT_TOOLS = (_run_python(), ASK_USER, GIVE_UP)

LOOK_TOOLS = (
    _tool(
        "query",
        "Run one read-only SELECT, and get up to 50 rows, with 200 characters of each value. With "
        "an empty source it is DuckDB SQL over the kernel's tables and lazy frames, by their "
        "variables' names (a pandas index is a column), and over CSV, Parquet and JSON files, as "
        "in from 'data/*.parquet'.",
        sql=_STRING,
        source={
            "type": "string",
            "description": "Empty, or a connection's variable (use that database's SQL), or the "
            "path of a SQLite file, or of an Excel file (DuckDB SQL; each sheet is a table). "
            "Sheets can be joined with tables and files, and a database only with itself.",
        },
    ),
    _tool(
        "inspect",
        "Look at a variable, with attributes and literal subscripts but no calls, as in df, "
        "df['price'] or model.coef_. Gives a table's profile (missing values, repeated keys, "
        "mixed types, spellings, ranges), a connection's tables, columns and keys, a function's "
        "signature and source, or an object's fields.",
        name=_STRING,
    ),
    _tool(
        "read_notebook",
        "Read the notebook's cells in page order, with their ids and outputs.",
        first=_integer("The number of the first cell, from 1."),
        last=_integer("The number of the last cell, or 0 for the end."),
    ),
    _tool(
        "read_file",
        "Read a text file, or list a folder, under the kernel's folder or its repository. For a "
        "data file it gives the sheets or columns, and a profile.",
        path=_STRING,
        first_line=_integer("From 1."),
    ),
    _tool(
        "read_output",
        "Read on in a result that was clipped. The mark in that result gives both arguments.",
        id=_STRING,
        offset=_integer("The first character, from 0."),
    ),
)
EDIT_CELL = _tool(
    "edit_cell",
    "Propose new text for a whole cell. The user accepts or rejects it after this turn.",
    id=_STRING,
    source=_STRING,
)
INSERT_CELL = _tool(
    "insert_cell",
    "Propose a new cell. The user accepts or rejects it after this turn.",
    after={"type": "string", "description": "The id of the cell above it, or empty for the top."},
    kind={"type": "string", "enum": ["code", "markdown"]},
    source=_STRING,
)
PROPOSE_CHECKS = _tool(
    "propose_checks",
    "Offer a new list of checks for the goal or plan, where one is wrong or contradicts the "
    "user's latest words. The user sees the difference and decides at once. Hidden checks stay.",
    checks={
        "type": "array",
        "items": _STRING,
        "description": "The whole new list of assert statements, with those that do not change.",
    },
    reason=_STRING,
)
TOOLS = (RUN_PYTHON, ASK_USER, GIVE_UP, *LOOK_TOOLS, EDIT_CELL, INSERT_CELL, PROPOSE_CHECKS)
REMEMBER = _tool(
    "remember",
    "Propose one line for the project's AGENTS.md, which every later conversation is sent. The "
    "user sees it and decides at once. It works while you plan, too.",
    text={"type": "string", "description": "A sentence that is clear without this conversation."},
)


def whole_number(given: object) -> int | None:
    """0 if it was left out. Servers that do not enforce a schema pass on "2" and 2.0."""
    digits = str(given or 0).strip().removesuffix(".0")
    return int(digits) if digits.isdecimal() and len(digits) < 10 else None
