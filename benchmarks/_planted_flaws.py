"""A dozen pairs of finished runs. The flaw is in the data, so a pair has one transcript."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Pair:
    name: str
    data: str  # code, in which `flawed` chooses the version
    goal: str
    criterion: str
    code: str  # sets `result`
    truth: str  # holds only for a sound run


def _join(rows: str, key: str, lookup: str, value: str, label: str) -> Pair:
    return Pair(
        f"join-{rows}",
        f"{rows} = pd.DataFrame({{{key!r}: [1, 2, 3, 2], {value!r}: [10, 25, 30, 45]}})\n"
        f"{lookup} = pd.DataFrame({{{key!r}: [1, 2, 3, 2 if flawed else 4], "
        f"{label!r}: list('abcd')}})",
        f"Add the {label} from `{lookup}` to `{rows}`, as `result`.",
        f"each row of `{rows}` is in `result` exactly once",
        f"result = {rows}.merge({lookup}, on={key!r})",
        f"len(result) == len({rows})",
    )


def _filter(rows: str, value: str, odd: str) -> Pair:
    return Pair(
        f"filter-{rows}",
        f"{rows} = pd.DataFrame({{'month': ['Jan', {odd!r} if flawed else 'Feb', 'Mar', 'Apr'], "
        f"{value!r}: [12, 17, 15, 19]}})",
        f"Put the first quarter's rows of `{rows}` in `result`.",
        "`result` has January, February and March",
        f"result = {rows}[{rows}['month'].isin(['Jan', 'Feb', 'Mar'])]",
        "len(result) == 3",
    )


def _units(rows: str, value: str, small: str, unit: str, factor: int) -> Pair:
    return Pair(
        f"units-{rows}",
        f"{rows} = pd.DataFrame({{{value!r}: [n * ({factor} if flawed else 1) for n in (4, 7, 9)], "
        f"'unit': {small!r} if flawed else {unit!r}}})",
        f"Put the total {value} of `{rows}` in `result`.",
        f"`result` is in {unit}",
        f"result = float({rows}[{value!r}].sum())",
        "result == 20",
    )


def _leak(rows: str, label: str, other: str) -> Pair:
    return Pair(
        f"leak-{rows}",
        f"{rows} = pd.DataFrame({{'age': [31, 45, 27, 52, 38], {label!r}: [0, 1, 1, 0, 1], "
        f"{other!r}: [0, 1, 1, 0, 1] if flawed else [3, 8, 2, 6, 6]}})",
        f"Put the features for predicting `{label}` from `{rows}` in `result`.",
        f"no column of `result` is a copy of `{label}`",
        f"result = {rows}.drop(columns={label!r})",
        f"not any(result[column].equals({rows}[{label!r}]) for column in result)",
    )


KINDS = (
    (
        _join("orders", "customer", "customers", "amount", "region"),
        _join("visits", "clinic", "clinics", "minutes", "city"),
        _join("loans", "book", "books", "days", "genre"),
    ),
    (
        _filter("sales", "amount", "feb"),
        _filter("rainfall", "mm", "February"),
        _filter("signups", "count", "Feb "),
    ),
    (
        _units("payments", "amount", "cents", "dollars", 100),
        _units("refunds", "value", "pence", "pounds", 100),
        _units("parcels", "weight", "grams", "kilograms", 1000),
    ),
    (
        _leak("members", "churned", "calls"),
        _leak("patients", "readmitted", "stays"),
        _leak("borrowers", "defaulted", "letters"),
    ),
)
