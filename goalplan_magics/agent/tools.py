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
REPORT_STEP = _tool(
    "report_step",
    "Report a step of the approved plan once you have seen its result. Send the next step's code "
    "in the same reply.",
    step={"type": "integer"},
    status={"type": "string", "enum": ["done", "failed"]},
)
ASK_USER = _tool(
    "ask_user",
    "Ask the user what only they can know or decide. Work pauses until they answer.",
    question=_STRING,
    choices={"type": "array", "items": _STRING},
)
GIVE_UP = _tool("give_up", "Say that the task cannot be done honestly, and why.", reason=_STRING)
# Offered `report_step`, a small model calls it in place of doing the work, even with no plan.
SHORT_TOOLS = (_run_python(), ASK_USER, GIVE_UP)

LOOK_TOOLS = (
    _tool(
        "query",
        "Run one read-only DuckDB SELECT over the kernel's pandas, polars and Arrow tables, under "
        "their variables' names. A pandas index is a column. Returns up to 50 rows.",
        sql=_STRING,
    ),
    _tool(
        "inspect",
        "Look at a variable, with attributes and literal subscripts but no calls, as in df, "
        "df['price'] or model.coef_. Gives a table's profile (missing values, repeated keys, "
        "mixed types, spellings, ranges), a function's signature and source, or an object's "
        "fields.",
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
        "Read a text file, or list a folder, under the kernel's folder or its repository.",
        path=_STRING,
        first_line=_integer("From 1."),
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
TOOLS = (RUN_PYTHON, REPORT_STEP, ASK_USER, GIVE_UP, *LOOK_TOOLS, EDIT_CELL, INSERT_CELL)


def whole_number(given: object) -> int | None:
    """0 if it was left out. Servers that do not enforce a schema pass on "2" and 2.0."""
    digits = str(given or 0).strip().removesuffix(".0")
    return int(digits) if digits.isdecimal() and len(digits) < 10 else None
