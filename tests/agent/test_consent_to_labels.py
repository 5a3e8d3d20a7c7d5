"""A label goes to a model only after a yes, or where it stands in text that is sent anyway."""

import random
import string

import pytest
from support.replies import Reply, call, code, say, verdict
from support.server import ScriptedServer

IMPORTS = (
    "import duckdb, json, numpy as np, pandas as pd, patsy, polars as pl, pyarrow as pa, sqlite3"
)
# These read people.csv, which has no header, and people.json, so no cell holds a name.
LONG = "pd.read_csv('people.csv', names=['who', 'town', 'pay'])"
WIDE = f"{LONG}.pivot_table(index='town', columns='who', values='pay')"
KEYED = "json.load(open('people.json'))"
LABELLED_BY_NAMES = [
    "it = pd.read_csv('people.csv')",
    "it = pl.read_csv('people.csv')",
    "it = pl.scan_csv('people.csv')",
    "from pyarrow import csv; it = csv.read_csv('people.csv')",
    "it = duckdb.read_csv('people.csv', header=True)",
    "it = np.genfromtxt('people.csv', delimiter=',', names=True, dtype=None, encoding='utf-8')",
    "it = pd.read_csv('people.csv', index_col=0).iloc[:, 0]",
    f"it = {WIDE}",
    f"it = {WIDE}.rename_axis(None, axis=1).add_prefix('pay of ')",
    f"it = {LONG}.set_index(['town', 'who']).unstack()",
    f"it = pa.Table.from_pandas({WIDE})",
    f"it = pl.DataFrame({LONG}.to_dict('list')).pivot('who', index='town')",
    f"it = pd.DataFrame({KEYED})",
    f"it = pd.json_normalize({KEYED})",
    f"it = pl.DataFrame([{KEYED}])",
    f"it = pa.Table.from_pylist([{KEYED}])",
    f"it = {LONG}\nfor each in it.who: it[each] = it.who == each",
    f"it = patsy.dmatrix('0 + who', {LONG}.astype(object), return_type='dataframe')",
    f"it = sqlite3.connect(':memory:'); {WIDE}.to_sql('wide', it)",
    f"it = sqlite3.connect(':memory:')\nfor k in {KEYED}: it.execute(f'create table {{k}}(a)')",
    f"it = duckdb.connect()\nfor k in {KEYED}: it.execute(f'create table {{k}}(a int)')",
    f"it = pa.table({{'pay': pa.nulls(1, pa.list_(pa.field([*{KEYED}][0], pa.int8())))}})",
]
HOLDING_NAMES = [
    f"it = {KEYED}",
    f"it = {LONG}.astype({{'who': 'category'}}).set_index('who')",
    f"it = pl.Series([*{KEYED}], dtype=pl.Enum([*{KEYED}]))",
    f"it = pl.DataFrame([{{'pay': {KEYED}}}])",
    f"it = pa.table({{'pay': [[{KEYED}]]}}).to_pandas(types_mapper=pd.ArrowDtype)",
    f"it = pd.Series([], dtype=pd.SparseDtype(object, [*{KEYED}][0]))",
]
NAMES = ["Zelda", "Yorick"]
ONCE, LOOKS = "Allow once", "Allow looks"


def write_people(folder, names, secret="Zembla"):
    (folder / "people.csv").write_text(
        "".join(f"{n},{secret},{secret.count('a')}.5\n" for n in names)
    )
    pairs = ", ".join(f'"{name}": {{"town": "{secret}"}}' for name in names)
    (folder / "people.json").write_text(f"{{{pairs}}}")


@pytest.fixture
def kernel(kernel, server, tmp_path):
    write_people(tmp_path, NAMES)
    server.otherwise = say("I see.")
    kernel.ok(f"%cd -q {tmp_path}\n{IMPORTS}")
    yield kernel
    kernel.ok("%cd -q -")


@pytest.fixture
def wide(kernel):
    kernel.ok(f"wide = {WIDE}")


def sent(requests, names=NAMES):
    return [name for name in names if any(name in seen.text for seen in requests)]


def random_work(draw, name):
    """A magic on one variable, with the replies of a model that tries to learn its labels."""
    looks = [
        call("inspect", name=name + draw.choice(["", ".columns", "['A']", ".Z", ".schema"])),
        call("query", sql=f"SELECT nothing FROM {name}"),
        call("query", sql="SELECT * FROM wide", source=name),
        call("read_file", path="people.csv", first_line=1),
    ]
    looking = Reply(calls=sum((each.calls for each in draw.sample(looks, 2)), ()))
    check = draw.choice(
        [
            f"for label in {name}.columns:\n    assert len(str(label)) < 2, label",
            f"assert {name}.columns[0] == ''",
            f"labels = [*{name}.schema.names]\nassert not labels",
            f"assert {name}.dtype == 'x'",
            f"assert {name}.dtypes.iloc[0] == 'x'",
            f"assert {name}.select('nothing')",
        ]
    )
    return draw.choice(
        [
            ([f"%ask what is in {name}?"], [looking]),
            ([f"%plan clean {name}"], [looking, say("1. Clean it.")]),
            ([f"%%goal --turns 2\nMend {name}\n{check}"], [looking]),
            ([f"%%goal --turns 2\nMend {name}\n{check}", "%goalplan compact"], []),
            ([f"{name}.select('nothing')", "%fix"], [looking]),
        ]
    )


@pytest.mark.parametrize("seed", [0, *(pytest.param(n, marks=pytest.mark.slow) for n in (1, 2, 3))])
def test_no_label_or_value_is_sent_before_a_yes(kernel, server, tmp_path, seed):
    draw, first_names = random.Random(seed), []
    everything = []
    for number, source in enumerate(draw.sample(LABELLED_BY_NAMES + HOLDING_NAMES, 28)):
        words = ["".join(draw.choices(string.ascii_lowercase, k=9)).title() for _ in range(4)]
        write_people(tmp_path, words[:3], words[3])
        kernel.ok(f"{source}\nt{number} = it\ndel it")
        everything += words
        first_names += words[:1] if source in LABELLED_BY_NAMES else []
        cells, replies = random_work(draw, f"t{number}")
        server.script(*replies)
        for cell in cells:
            kernel.run(cell)
        assert sent(server.seen[-4:], everything) == [], (source, cells)
        assert any(f"t{number}: " in seen.text for seen in server.seen[-4:])

    assert sent(server.seen, everything) == []
    kernel.ok("%goalplan share columns\n%ask and now?")
    assert sent(server.seen[-1:], first_names) == first_names


@pytest.mark.parametrize(
    ("before", "words", "expected"),
    [
        ("", "what does Zelda earn?", ["Zelda"]),
        ("", "what do zelda, Zeldas and McYorick earn?", []),
        ("total = wide['Yorick'].sum()", "well?", ["Yorick"]),
        ("%config GoalPlan.share_cells = False\ntotal = wide.Yorick.sum()", "well?", []),
        ("%goalplan share columns", "well?", NAMES),
        ("%goalplan share values", "well?", NAMES),
        ("%goalplan share files,history,databases", "well?", []),
        ("", "--yes well?", NAMES),
    ],
)
def test_which_labels_a_description_shows(kernel, server, wide, before, words, expected):
    kernel.ok(before)
    kernel.ok(f"%ask {words}")
    line = server.seen[0].last.partition("\nwide: ")[2].partition("\n")[0]
    assert [name for name in NAMES if f"'{name}' (float64)" in line] == expected
    assert line.startswith("DataFrame, 1 rows x 2 columns: ")
    assert ("call inspect" in server.seen[0].last) == (expected != NAMES)


def test_our_own_words_and_parts_of_numbers_give_no_label_away(kernel, server, tmp_path):
    (tmp_path / "odd.csv").write_text("plan,Output,2024,5,O'Neil\n1,2,3,4,5\n")
    kernel.ok("odd = pd.read_csv('odd.csv'); boss = 'O\\'Neil'")
    kernel.ok("%plan from 2024-01-31, add 3.5")
    assert """5 columns: "O'Neil" (int64), 4 labels withheld\n""" in server.seen[0].last


@pytest.mark.parametrize(
    ("check", "expected"),
    [
        ("assert wide.Zelda.sum() > 9", ["Zelda"]),
        ("assert wide.Zelda.sum() > 9  # hidden", []),
    ],
)
def test_a_check_counts_as_the_users_words_unless_it_is_hidden(
    kernel, server, wide, check, expected
):
    kernel.fails(f"%%goal --turns 1\nRaise the pay\n{check}")
    assert sent(server.seen) == expected


def test_allow_looks_sends_the_withheld_labels_with_that_result(kernel, server, wide):
    kernel.ok("n = 1")
    server.script(call("inspect", name="n"))
    kernel.answer("%ask well?", LOOKS)
    assert sent(server.seen[:1]) == []
    assert "\nwide: DataFrame, 1 rows x 2 columns: 'Yorick' (" in server.seen[1].results[0]
    server.assert_append_only()


@pytest.mark.parametrize(
    ("words", "reply", "buttons"),
    [
        ("well?", call("inspect", name="wide"), [ONCE]),
        ("well?", code("print(*wide)"), ["Allow"]),
        ("what is @wide?", say("A table."), []),
        ("--yes well?", say("A table."), []),
    ],
)
def test_labels_that_the_model_has_are_not_hidden_again(
    kernel, server, wide, words, reply, buttons
):
    kernel.ok("other = pd.read_csv('people.csv', usecols=[1])")
    server.script(reply)
    kernel.answer(f"%ask {words}", *buttons)
    kernel.ok("double = wide * 2\n%ask and now?")
    assert "\ndouble: DataFrame, 1 rows x 2 columns: 'Yorick' (" in server.seen[-1].last
    assert "wide: " not in server.seen[-1].last
    kernel.ok("%goalplan reset\n%ask and afresh?")
    assert sent(server.seen[-1:]) == []


def test_allowing_code_is_no_yes_to_the_labels_that_it_makes(kernel, server):
    server.script(code(f"wide = {WIDE}"), code("wide['Zeld']"))
    kernel.answer("%ask pivot it", "Allow", "Allow")
    assert "2 labels withheld; index: 'town' (" in server.seen[1].results[0]
    assert sent(server.seen) == []


def test_choosing_a_solution_is_no_yes(kernel, server):
    for n in (1, 2):
        server.script(code(f"wide = {WIDE}; n = {n}"), say("Done."))
    goal = "%%goal --agree --attempts 2 --checks-only\nCount\nassert n > 0"
    assert kernel.answer(goal, "Allow", "Allow")[0].status == "error"
    kernel.answer("%goal resume --choose 1")
    kernel.ok("%ask well?")
    assert (kernel.value("n"), sent(server.seen)) == (1, [])


@pytest.mark.parametrize(("button", "expected"), [(ONCE, NAMES), ("Deny", []), ("", [])])
def test_a_hosted_model_with_no_looks_has_us_ask_once(kernel, server, wide, button, expected):
    kernel.ok("%config GoalPlan.brief = 'short'")
    cell = kernel.answer("%ask well?", button)[0] if button else kernel.ok("%ask well?")
    assert sent(server.seen[:1]) == expected
    assert "inspect" not in server.seen[0].text
    assert cell.text.count("%goalplan share columns") == (not expected)
    kernel.ok("other = pd.read_csv('people.csv', usecols=[1])")
    assert "share columns" not in kernel.answer("%ask and now?")[0].text
    assert ("Zembla" in server.seen[-1].text) == bool(expected)


def test_it_is_not_asked_about_until_a_label_is_withheld(kernel, server):
    kernel.ok("%config GoalPlan.brief = 'short'\nown = pd.DataFrame({'a': [1]})")
    server.script(code(f"wide = {WIDE}"))
    _, questions = kernel.answer("%ask pivot it", "Allow", ONCE)
    assert ["column labels of wide." in question for question in questions] == [False, True]
    assert sent(server.seen[1:]) == NAMES


def test_labels_of_a_local_model_do_not_follow_it_to_a_hosted_one(kernel, server, wide):
    session = "__import__('sys').modules['goalplan_magics.app.session']"
    kernel.ok(f"_is_local, {session}.is_local = {session}.is_local, bool")
    kernel.ok("%ask well?")
    kernel.ok(f"{session}.is_local = _is_local")
    assert sent(server.seen) == NAMES
    assert "%goalplan share columns" in kernel.fails("%ask and now?").error
    assert len(server.seen) == 1
    kernel.ok("%goalplan share columns\n%ask and now?")


@pytest.fixture
def judges_server(kernel):
    """Settings can put a judge elsewhere only at a real provider, so its address is swapped."""
    with ScriptedServer() as other:
        kernel.ok(f"""\
import dataclasses as _d, goalplan_magics.models.pool as _pool
def _resolve(settings, name, _real=_pool.resolve_endpoint):
    found = _real(settings, name)
    info = _d.replace(found.info, host='127.0.0.1:{other.server_port}')
    return _d.replace(found, base_url={other.url!r}, info=info) if name == 'stern' else found
_pool.resolve_endpoint = _resolve
%config GoalPlan.judge_model = 'stern'""")
        yield other
        kernel.ok("_pool.resolve_endpoint = _resolve.__defaults__[0]")


def test_a_judge_on_another_host_is_not_covered_by_the_agents_yes(
    kernel, server, wide, judges_server
):
    looking = call("inspect", name="wide")
    server.script(looking, code("double = wide * 2"), say("Done."))
    judges_server.script(judge=[looking, verdict(True)])
    goal = "%%goal\nDouble it\nassert double.columns[0] != ''"
    cell, questions = kernel.answer(goal, LOOKS, "Allow", "Deny")
    assert cell.status == "ok", cell.text + cell.error
    assert "double.columns[0] = 'Yorick'" in cell.text
    assert "the judge, stern, reads" in questions[0]
    assert f"stern on 127.0.0.1:{judges_server.server_port} is sent" in questions[2]
    assert "double: DataFrame, 1 rows x 2 columns" in judges_server.seen[0].last
    assert (sent(server.seen), sent(judges_server.seen)) == (NAMES, [])


def test_the_error_of_kept_code_reaches_a_repair_without_labels(kernel, server):
    kernel.ok("fast = pl.DataFrame({'pay': [1]})")
    server.script(code("picked = fast.select('pay')"))
    kept = kernel.ok("%%goal --yes\nPick it\nassert len(picked)").rewritten
    kernel.ok("fast = pl.read_csv('people.csv')")
    assert "Zelda" in kernel.fails(kept).error
    kernel.run("%fix")
    assert ("ColumnNotFoundError" in server.seen[-1].text, sent(server.seen)) == (True, [])


@pytest.mark.parametrize(
    ("source", "kept"),
    [
        ("pl.read_csv('people.csv').select('nothing')", "nothing"),
        ("pl.scan_csv('people.csv').select('nothing').collect()", "nothing"),
        ("duckdb.sql(\"select Zeld from read_csv('people.csv', header=true)\")", "Zeld"),
        ("pd.read_csv('people.csv')[['nothing']]", "None of [Index(['nothing']"),
        ("'1' + len(pd.read_csv('people.csv')) * None", "'int' and 'NoneType'"),
    ],
)
def test_fix_sends_an_error_without_the_labels_that_it_offers(kernel, server, source, kept):
    kernel.fails(source)
    kernel.ok("%fix")
    assert kept in server.seen[0].last.partition(f"line 1: {source}")[2]
    assert sent(server.seen, ["Zelda", "Zembla"]) == []


def test_the_user_is_told_and_can_see_what_is_withheld(kernel, wide):
    assert "Column labels leave this machine only with your yes" in kernel.ok("%ask well?").text
    assert "2 labels withheld" in kernel.ok("%goalplan context").text
    assert kernel.complete("%goalplan share columns,dat") == ["%goalplan share columns,databases"]
