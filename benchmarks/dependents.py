"""Finding the cells that depend on an edit, in a long notebook against a short one."""

import timeit

from goalplan_magics.analysis.dependents import to_run_again

MOST_RATIO = 12
CELL = """\
def clean_{n}(table):
    return table.dropna(subset=[key]).assign(n={n})
t{n} = clean_{n}(t{before})
t{n}.to_csv("t{n}.csv")"""


def seconds(count):
    cells = ["key, t0 = 'k', load()", *(CELL.format(n=n, before=n - 1) for n in range(1, count))]
    assert len(to_run_again(cells, {0: ""}, {})) == count
    return min(timeit.repeat(lambda: to_run_again(cells, {0: ""}, {}), number=1, repeat=9))


def main() -> bool:
    short, long = seconds(50), seconds(500)
    met = long <= MOST_RATIO * short
    word = "met   " if met else "MISSED"
    print(
        f"{word} 500 cells ÷ 50: {long * 1000:.0f} ms ÷ {short * 1000:.1f} ms = {long / short:.1f}"
    )
    return met
