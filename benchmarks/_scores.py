"""The table and the targets of `tasks`. Each ratio is over the tasks that both arms have done."""

import operator
from collections.abc import Callable, Sequence

from ._real_model import verdict

Results = dict[str, dict[str, dict]]  # by arm, then by task


def _total(rows: Sequence[dict], *names: str) -> float:
    return sum(row[name] for row in rows for name in names)


def _right(rows: Sequence[dict]) -> float:
    return _total(rows, "right")


def _failures(rows: Sequence[dict]) -> float:
    return len(rows) - _right(rows)


def _wrongly_met(rows: Sequence[dict]) -> float:
    return sum(row["claims"] and not row["right"] for row in rows)


def _tokens_for_each_right(rows: Sequence[dict]) -> float:
    return _divided(_total(rows, "read", "written"), _right(rows))


def _divided(top: float, bottom: float) -> float:
    return top / bottom if bottom else float("inf") if top else 1.0


_SIDES = {"at most": operator.le, "at least": operator.ge, "above": operator.gt}
_TARGETS: list[tuple[str, Callable[[Sequence[dict]], float], str, str, str, float]] = [
    ("Failures", _failures, "goal", "bare", "at most", 0.7),
    ("Failures", _failures, "goal", "resample", "at most", 0.9),
    ("Right answers", _right, "goal", "before", "at least", 0.9),
    ("Right answers", _right, "goal", "resample", "above", 1),
    ("Tokens for each right answer", _tokens_for_each_right, "goal", "bare", "at most", 1.5),
    ("Tokens for each right answer", _tokens_for_each_right, "goal", "smolagents", "at most", 1),
    ("Satisfied but wrong", _wrongly_met, "agree", "goal", "at most", 0.5),
    ("Right answers", _right, "agree", "goal", "at least", 0.75),
    ("Right answers", _right, "native", "goal", "at least", 0.9),
    ("Right answers", _right, "looks", "goal", "above", 1),
]


def report(results: Results) -> bool:
    print("\narm        tasks  right (functions, tables)  said met, wrong  tokens  seconds")
    for arm, by_task in results.items():
        rows = list(by_task.values())
        tables = _right([row for row in rows if row["is_table"]])
        right = f"{_right(rows)} ({_right(rows) - tables}, {tables})"
        untrue = _wrongly_met(rows)
        tokens, seconds = _total(rows, "read", "written"), _total(rows, "seconds")
        print(f"{arm:<10} {len(rows):5}  {right:<25}  {untrue:15}  {tokens:6,}  {seconds:7.0f}")
    met = []
    for measure, score, ours, other, side, target in _TARGETS:
        if both := results.get(ours, {}).keys() & results.get(other, {}).keys():
            top, bottom = (score([results[arm][task] for task in both]) for arm in (ours, other))
            ratio = _divided(top, bottom)
            figure = f"{top:,.0f} ÷ {bottom:,.0f} = {ratio:.2f}, on {len(both)} tasks"
            is_met = _SIDES[side](ratio, target)
            met.append(verdict(f"{measure}, {ours} ÷ {other}", figure, f"{side} {target}", is_met))
    return all(met)
