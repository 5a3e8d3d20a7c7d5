"""The lesson's saved copy, its exercises, and running it twice."""

import re
from pathlib import Path

import nbformat
import pytest
from support.replies import code

ROOT = Path(__file__).parents[2]
CELLS = [
    cell
    for cell in nbformat.read(ROOT / "examples" / "prompt-cache.ipynb", 4).cells
    if cell.cell_type == "code"
]


def cell_with(words):
    return next(cell for cell in CELLS if words in cell.source)


def teachers_answer(name):
    page = (ROOT / "docs" / "teaching.md").read_text(encoding="utf-8")
    return re.search(rf"```python\n(def {name}\(.*?)```", page, re.DOTALL)[1]


def test_the_saved_copy_shows_a_real_run():
    assert [cell.execution_count for cell in CELLS] == list(range(1, len(CELLS) + 1))
    shown = cell_with("--tokens reorder").outputs[-1].data["text/plain"]
    assert "to SmolLM2-135M-Instruct" in shown
    assert "is the first to differ" in shown


def test_part_2_shows_the_meter_that_its_text_has_students_open():
    cell = cell_with("%%goal")
    assert "<meter " in "".join(
        output.get("data", {}).get("text/html", "") for output in cell.outputs
    )


def test_part_2_sends_a_continuation_where_a_small_model_would_start_afresh(kernel, server):
    kernel.ok('%config GoalPlan.brief = "short"\n%config GoalPlan.max_steps = 1')
    server.script(code("print('hello')"), code("print('Hello')"))
    shown = kernel.ok(cell_with("%%goal").source).text
    assert int(re.search(r"Continuation: (\d+) / 1,200 bytes", shown)[1]) < 200
    assert "Attempt" not in shown


@pytest.mark.parametrize(
    ("body", "said"),
    [
        ("pass", "Not yet. On turn 1 the model is not told '09:41'"),
        ("request['messages'][0]['content'] += clock(turn)", "Not yet. On turn 2 the cache breaks"),
        ("request['messages'][1:] = [{'role': 'user', 'content': clock(turn)}]", "'Question 1'"),
    ],
)
def test_the_exercise_tells_a_wrong_answer(kernel, body, said):
    kernel.ok(cell_with("def check(").source)
    assert said in kernel.ok(f"def arm(request, turn): {body}\ncheck(arm)").text


def test_the_first_try_is_wrong_and_the_teachers_answer_is_right(kernel):
    kernel.ok(cell_with("def check(").source)
    assert kernel.ok(cell_with("def my_time(").source).text.startswith("Not yet.")
    assert kernel.ok(f"{teachers_answer('my_time')}\ncheck(my_time)").text.startswith("Right.")


@pytest.fixture
def printed(capsys):
    """Runs code after the lesson's cells that need no model, and returns what it printed."""
    names = {}
    for words in ("def process", "old = ", "def check_rule", "def check(", "def find_the_miss"):
        exec(cell_with(words).source, names)

    def run(source):
        capsys.readouterr()
        exec(source, names)
        return capsys.readouterr().out

    return run


def test_a_changed_token_moves_the_second_layers_keys_from_there_on(printed):
    for at in range(8):
        moved = f"(process(old) != process([*old[:{at}], 1, *old[{at + 1}:]])).any(axis=-1)"
        first, second = printed(f"print(*{moved}[:, :, 0].T.tolist(), sep='\\n')").splitlines()
        assert first == str([n == at for n in range(8)])
        assert second == str([n >= at for n in range(8)])


def test_only_the_shared_prefix_passes_as_the_servers_rule(printed):
    assert "wrong keys and values" in printed("check_rule(reusable)")
    assert "again for nothing" in printed("check_rule(lambda old, new: 0)")
    assert printed(f"{teachers_answer('reusable')}\ncheck_rule(reusable)").startswith("Right.")


@pytest.mark.parametrize("name", ["shop", "stockroom", "planner"])
def test_each_miss_has_one_right_answer_and_the_teachers_mend_ends_it(printed, name):
    page = (ROOT / "docs" / "teaching.md").read_text(encoding="utf-8")
    row = rf'(?m)^\| `{name}` \| `"(\w+)"` \|.*\| Replace `(.*)` with `(.*)` \|$'
    part, wrong, right = re.search(row, page).groups()
    source = cell_with(f"def {name}(").source
    for guess in ("tools", "system", "user", "assistant"):
        assert printed(source.replace('"?"', repr(guess))).startswith("Right.") == (guess == part)
    assert printed(source.replace(wrong, right)).startswith("Mended.")


def test_a_miss_is_not_mended_by_sending_less(printed):
    source = cell_with("def shop(").source
    assert "must still send" in printed(source.replace(", likeliest_first)", ")"))
    source = cell_with("def planner(").source
    assert "out of the cache" in printed(source.replace("request[-1]", "request[0]"))


@pytest.mark.slow
def test_it_starts_afresh_when_run_again(new_kernel, model_home):
    kernel, runs = new_kernel(GOALPLAN_HOME=str(model_home)), []
    for _ in range(2):
        for cell in CELLS[:3]:
            kernel.ok(cell.source)
        counts = "[(r['prompt_tokens'], r['cached_tokens']) for r in gp.ledger().rows()]"
        runs.append(kernel.value(counts))
    assert runs[0] == runs[1]
    assert [cached > 0 for _, cached in runs[1]] == [False, True]
