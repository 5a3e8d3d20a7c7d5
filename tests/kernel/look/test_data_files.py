"""`query` on files: its bounds, and CSV, JSON, Parquet and workbooks as people save them."""

import csv
import datetime
import gzip
import io
import os
import subprocess
import zipfile
from pathlib import Path

import duckdb
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.replies import call, say

from goalplan_magics.core.look import LookError
from goalplan_magics.kernel.look.data_files import text_tables
from goalplan_magics.kernel.look.data_files.opening import file_code
from goalplan_magics.kernel.look.query import query_needs, run_query, texts_of

PLAIN = "id,name,amount\n1,José,1234.5\n2,Zoë,20.25\n3,Al,3000\n"
CLEAN = (
    ("id", "name", "amount"),
    ("1", "José", "1234.5"),
    ("2", "Zoë", "20.25"),
    ("3", "Al", "3000.0"),
)


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    (folder := tmp_path / "project").mkdir()
    monkeypatch.chdir(folder)
    return folder


def write(path, data):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(data.encode() if isinstance(data, str) else data)


def parquet(path, select):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    duckdb.connect().execute(f"COPY ({select}) TO '{path}' (FORMAT parquet)")


def workbook(path="a.xlsx", prepare=None, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    if prepare:
        prepare(book)
    book.save(path)


def query(sql, source="", **variables):
    return run_query(sql, variables, str, source)


def read(data, options=""):
    write("a.csv", data)
    return query(f"from read_csv('a.csv'{options})")


def column(*cells, separator=",", options=""):
    rows = "".join(
        f'{name}{separator}"{cell}"\n' for name, cell in zip("abcdef", cells, strict=False)
    )
    write("a.csv", f"k{separator}v\n{rows}")
    found = query(f"select v, typeof(v) from read_csv('a.csv'{options})")
    return [row[0] for row in found.values[1:]], found.values[1][1], found.text


# CSV


@pytest.mark.parametrize(
    ("data", "note"),
    [
        (PLAIN.replace("\n", "\r\n"), ""),
        (PLAIN.replace("\n", "\r\n", 2), ""),
        (PLAIN.replace("\n", "\r"), ""),
        (PLAIN.encode("utf-8-sig"), ""),
        (PLAIN.encode("cp1252"), "cp1252"),
        (PLAIN.replace(",", "\t").encode("utf-16"), "utf_16"),
        (PLAIN.replace(",", ";").replace(".", ","), "amount: a decimal comma"),
        ("sep=;\n" + PLAIN.replace(",", ";"), "separator is ';'"),
        (PLAIN.replace(",", ", ").replace(" Al", '"Al"'), "a space follows"),
        (PLAIN.replace("\n", ",\n"), ""),
        (PLAIN.replace("1234.5", '"1,234.50"'), "amount: thousands marks"),
        ("Sales, by shop\n\n" + PLAIN, "row 3"),
        ("Made,2024-01-05,\nRows,3,\n,,\n" + PLAIN, "'Rows 3'"),
        (PLAIN.replace("\n2", "\n,,\n \n2"), "2 rows are empty"),
        (PLAIN + "Total,,4254.75\n", "totals is left out"),
    ],
)
def test_a_table_is_the_same_however_it_was_saved(here, data, note):
    found = read(data)
    assert found.values == CLEAN
    assert note in found.text if note else found.text.startswith("id |")
    assert os.listdir(here) == ["a.csv"]


@pytest.mark.parametrize(
    ("cells", "values", "kind", "note"),
    [
        (["007", "12"], None, "VARCHAR", "because of '007'"),
        (["+4930123456", "+4930123457"], None, "VARCHAR", "left as text"),
        (["9007199254740993", "1"], None, "BIGINT", ""),
        (["123456789012345678901", "1"], None, "HUGEINT", ""),
        (["9007199254740993", "0.5"], None, "VARCHAR", "left as text"),
        (["12E3", "7"], None, "VARCHAR", "'12E3'"),
        (["1.234", "2"], ["1.234", "2.0"], "DOUBLE", ""),
        (["1,234", "2"], None, "VARCHAR", "two readings"),
        (["1,234", "1,234,567"], ["1234.0", "1234567.0"], "DOUBLE", "thousands"),
        (["1.234", "1.234,5"], ["1234.0", "1234.5"], "DOUBLE", "decimal comma"),
        (["1\xa0234,5", "2"], ["1234.5", "2.0"], "DOUBLE", "decimal comma"),
        (["1,5", "2.5"], None, "VARCHAR", "left as text"),
        (["10.20.30.100"], None, "VARCHAR", "left as text"),
        (["$5", "$6"], None, "VARCHAR", "'$5'"),
        (["5", "NA", "#DIV/0!"], ["5", None, None], "BIGINT", "NULL for '#DIV/0!' (1), 'NA' (1)"),
        (["DE", "NA"], None, "VARCHAR", "taken for names"),
        (["5", "6", "pending"], None, "VARCHAR", "'pending'"),
        (["01/02/2024", "03/04/2024"], None, "VARCHAR", "Set dateformat"),
        (["01/02/2024", "13/04/2024"], ["2024-02-01", "2024-04-13"], "DATE", "day first"),
        (["1/2/2024", "4/13/2024"], ["2024-01-02", "2024-04-13"], "DATE", "month first"),
        (["13/01/2024", "01/13/2024"], None, "VARCHAR", "left as text"),
        (["01-02-03", "04-05-06"], None, "VARCHAR", "left as text"),
        (["2024-02-30", "2024-01-01"], None, "VARCHAR", "'2024-02-30'"),
        (["2024-01-01 10:30"], ["2024-01-01 10:30:00"], "TIMESTAMP", ""),
    ],
)  # fmt: skip
def test_a_column_has_the_type_that_all_its_values_have(cells, values, kind, note):
    found, found_kind, text = column(*cells)
    assert (found, found_kind) == (values or cells, kind)
    assert note in text if note else text.startswith("v |")


def test_two_readings_are_settled_by_an_option():
    assert column("1.234", "2", separator=";")[1] == "VARCHAR"
    assert "a: left as text" in read('a,b\n1.234,"2,5"\n').text
    assert column("1,234", options=", decimal_separator=','")[0] == ["1.234"]
    assert column("01/02/2024", options=", dateformat='%m/%d/%Y'")[0] == ["2024-01-02"]
    assert column("12", options=", types={'v': 'VARCHAR'}")[1] == "VARCHAR"


def test_a_late_value_is_never_rounded(monkeypatch):
    write("a.csv", "n\n" + "1\n" * 30_000 + "2.5\n")
    assert query("select sum(n) from 'a.csv'").values[1] == ("30002.5",)
    monkeypatch.setattr(text_tables, "MOST_CELLS", 1000)
    with pytest.raises(LookError, match=r"n: 2\.5 is no whole number"):
        query("select sum(n) from 'a.csv'")


@pytest.mark.parametrize(
    ("data", "names", "rows", "note"),
    [
        ("Ann,5\nBob,6\n", ("column0", "column1"), 2, "taken for data"),
        ("r,2024-01-01\nPeru,5\n", ("r", "2024-01-01"), 1, "taken for names"),
        (",a\n0,5\n1,6\n", ("column0", "a"), 2, ""),
        ("total,Total,total\n1,2,3\n", ("total", "Total_2", "total_3"), 1, "'Total' is Total_2"),
        ('"net\nprice",b\r\n1,2\r\n', ("net price", "b"), 1, ""),
        ("People\nname,city\nAnn,Lima\nBob,\n", ("name", "city"), 2, "'People'"),
        ("k,n\n,EUR\na,1\nb,5\n", ("k", "n"), 3, "because of 'EUR'"),
        ("a,b,c\n1,2,3\n4,5\n", ("a", "b", "c"), 2, "1 row is shorter"),
        ("firm,n\nShell,5\nBP,6\nTotal,4\n", ("firm", "n"), 3, "labelled as a total"),
        ("k,n\na,1\nb,2\nc,3\n", ("k", "n"), 3, "'c 3' may be a total"),
        ("k,n,m\na,1,10\nb,1,10\nc,2,20\nd,4,40\n", ("k", "n", "m"), 4, "may be a total"),
        ("land,2019,2020\nA,1.5,2.5\nB,3,2020\n", ("land", "2019", "2020"), 2, "taken for names"),
        ("Al,1990\nBo,1985\n", ("column0", "column1"), 2, "taken for data"),
        ("k,n,m\n" + "a,1,2\n" * 40 + "Summe,40,80\n", ("k", "n", "m"), 40, "totals is left out"),
        ("k,n\na,1\nb,2\nTotal,3\n\nIn euros,\n", ("k", "n"), 3, "'In euros', is read as data"),
        ("a,b\n", ("a", "b"), 0, ""),
    ],
)
def test_no_row_is_lost_around_the_header(data, names, rows, note):
    found = read(data)
    assert (found.values[0], len(found.values) - 1) == (names, rows)
    assert note in found.text


@pytest.mark.parametrize(
    ("data", "options", "words"),
    [
        ("a,b\n1,2\n3,4,5\n6,7\n8,9\n", "", "Line: 3"),
        ("Sales\n\nAnn,5\nBob,6\n", "", "Set skip and header"),
        ("price\n1,5\n2,5\n", "", "Set skip and header"),
        ("a,b\n" + "1,2\n" * 500 + "3,4,5\n", "", "Line: 502"),
        ('a,b\n1,2\n"3,4\n5,6\n', "", "quote in line 3"),
        ("", "", "empty"),
        (bytes(9), "", "binary"),
        (PLAIN, ", ignore_errors=true", "ignore_errors is no option"),
        (PLAIN, ", skip='x'", "skip cannot be"),
        (PLAIN, ", encoding='ascii'", "cannot be read as ascii"),
        (PLAIN, ", types={'id': 'INT) FROM x; --'}", "plain type"),
    ],
)
def test_a_file_that_cannot_be_read_whole_is_refused_with_its_cause(data, options, words):
    with pytest.raises(LookError, match=words):
        read(data, options)


@settings(max_examples=25, derandomize=True, deadline=None, database=None)
@given(
    st.lists(
        st.tuples(st.text('ab ,;"\né', max_size=6), st.integers(), st.floats(-1e14, 1e14)),
        min_size=1,
        max_size=8,
    ),
    st.sampled_from(",;\t"),
    st.sampled_from(["\n", "\r\n"]),
)
def test_what_python_writes_is_read_back(rows, separator, ending):
    rows = [(f"x{text}", whole % 10**30, number) for text, whole, number in [*rows, ("", 0, 0.5)]]
    text = io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator=ending).writerows([("t", "i", "f"), *rows])
    assert [(t, int(i), float(f)) for t, i, f in read(text.getvalue()).values[1:]] == rows


def test_the_files_of_a_glob_are_matched_by_their_columns_names():
    write("d/zip=01/a.csv", "k,n\na,1\n")
    write("d/zip=02/b.csv.gz", gzip.compress("n;k;more\n2,5;é;x\n".encode("utf-16")))
    write("d/zip=02/._b.csv", bytes(9))
    found = query("select k, n, zip, more, filename from read_csv('d/*/*', filename=true)")
    assert found.values[1][2:] == ("01", None, "d/zip=01/a.csv")
    assert found.values[2] == ("é", "2.5", "02", "x", "d/zip=02/b.csv")
    assert "only some of the files have more" in found.text


# Parquet and JSON


def test_parquet_files_keep_each_column_and_its_widest_type():
    parquet("d/year=2023/a.parquet", "select 1 as n")
    parquet("d/year=2024/a.parquet", "select 2.5::double as n, 'x' as more")
    for table in ("'d/**/*.parquet'", "read_parquet('d')", "read_parquet(['d/*3/*', 'd/*4/*'])"):
        found = query(f"select sum(n), max(year), max(more) from {table}")
        assert found.values[1] == ("3.5", "2024", "x")
        assert "only 1 of the files have more" in found.text


def test_json_has_the_types_of_all_its_rows_and_tells_of_rounding():
    rows = '{"n": 1, "day": "01-02-03"}\n' * 25_000 + '{"n": 2.5, "late": "é"}\n'
    write("a.jsonl", rows.encode("utf-16"))
    found = query("select sum(n), max(day), max(late) from 'a.jsonl'")
    assert found.values[1] == ("25002.5", "01-02-03", "é")
    write("b.json", '[{"id": 9007199254740993, "x": 0.5}, {"id": 0.5, "x": 1}]')
    assert (
        "(b.json: id has numbers of over 15 digits, which are rounded.)"
        in query("from 'b.json'").text
    )


# Workbooks


def test_sheets_are_joined_with_files_and_variables():
    def hide(book):
        book["Old rates"].sheet_state = "hidden"

    day = datetime.date(2024, 1, 2)
    rows = [[], [None, "Orders"], [], [None, "id", "zip", "day"], [None, 1, "007", day]]
    workbook(prepare=hide, **{"Old rates": [["id", "rate"], [1, 0.5]], "Orders": rows})
    write("names.csv", "id,name\n1,Ann\n")
    sql = "from orders join \"Old rates\" using (id) join 'names.csv' using (id) join t using (id)"
    found = query(sql, "a.xlsx", t=pd.DataFrame({"id": [1]}), orders=pd.DataFrame({"x": [1]}))
    assert found.values[1] == ("1", "007", "2024-01-02", "0.5", "Ann")
    assert "starts in row 4" in found.text
    assert "the sheet is hidden" in found.text
    assert query("select zip from 'a.xlsx'").values[1] == ("007",)
    assert '"Old rates", "Orders"' in query("show tables", "a.xlsx").text
    with pytest.raises(LookError, match='The sheets are: "Old rates", "Orders"'):
        query("from absent", "a.xlsx")


def test_odd_cells_are_read_rightly_or_named():
    def merge(book):
        book["S"].merge_cells("A2:A3")
        book["S"].merge_cells("B2:B3")

    rows = [["k", "n", "e", "f", "m"], ["a", 5, 1, "=1+1", 1], [None, None, "#DIV/0!", 3, "2"]]
    workbook(prepare=merge, S=[*rows, ["b", 2**60, 2, 4, "soon"]])
    found = query("from S", "a.xlsx")
    assert found.values[1:3] == (("a", "5.0", "1", None, "1"), ("a", None, None, "3", "2"))
    for words in ("merged cells", "'#DIV/0!'", "1 formula has no", "'soon'", "15 digits"):
        assert words in found.text


def test_a_damaged_or_huge_workbook_is_refused():
    workbook("far.xlsx", lambda book: book["S"].cell(1_000_000, 16_000, 1), S=[["a"]])
    write("cut.xlsx", Path("far.xlsx").read_bytes()[:900])
    with open("huge.xlsx", "wb") as file:
        file.truncate(5_000_000_000)
    with zipfile.ZipFile("packed.xlsx", "w") as archive:
        archive.writestr("xl/workbook.xml", "")
        archive.infolist()[0].file_size = 5_000_000_000
    for name, words in {
        "cut": "damaged",
        "huge": "has 5,000 MB, and the limit for a workbook is 50",
        "packed": "unpacks to 5,000 MB",
        "far": "over 2 GB",
        "absent": "no file",
    }.items():
        with pytest.raises(LookError, match=words):
            query("from S", f"{name}.xlsx")


def test_an_interrupt_ends_the_reader_of_a_workbook(monkeypatch):
    readers = []

    def interrupted(reader, *_, **__):
        readers.append(reader)
        raise KeyboardInterrupt

    workbook(S=[["a"]])
    monkeypatch.setattr(subprocess.Popen, "communicate", interrupted)
    with pytest.raises(KeyboardInterrupt):
        query("from S", "a.xlsx")
    assert readers[0].wait() < 0


# Bounds


@pytest.mark.parametrize(
    ("sql", "words"),
    [
        ("from '../outside.csv'", "outside"),
        ("from '../*.csv'", "outside"),
        ("from 'links/*.csv'", "outside"),
        ("from read_csv(['a.csv', 'links/out.csv'])", "outside"),
        ("from read_csv('.hidden.csv')", "a dot"),
        ("from '.*.csv'", "a dot"),
        ("from 'file://a.csv'", "no URL"),
        ("from read_csv('a' || '.csv')", "literals"),
        ("from 'a.csv', read_text('notes.txt')", "cannot reach"),
        ("from 'a.csv', glob('*')", "cannot reach"),
        ("from query('from ''.hidden.csv''')", "cannot reach"),
        ("copy (from 'a.csv') to 'a.csv'", "only reads"),
        ("from 'absent.csv'", "no file absent.csv"),
    ],
)
def test_only_the_files_that_are_named_and_allowed_are_read(here, sql, words):
    for path in ("../outside.csv", ".hidden.csv", "a.csv", "notes.txt", "links/in.csv"):
        write(path, PLAIN)
    (here / "links" / "out.csv").symlink_to(here.parent / "outside.csv")
    with pytest.raises(LookError, match=words):
        query(sql)
    assert (here / "a.csv").read_text() == PLAIN


@pytest.mark.parametrize(
    "sql",
    [
        "select count(sales.id) from 'sales.csv'",
        'select count(*) from (from "sales.csv") where name not in (\'b.csv\', \'../c.csv\')',
        "select count(*) from range(1), 'sales.csv' where name is distinct from 'x/y'",
        "select count(*) from ('sales.csv' a join './sales.csv' b using (id))",
        "with t as (from 'Q3 [old]/~it''s.CSV') select count(trim('/' from 'a/')) from t",
        "select count(*) from (summarize 'link.csv')",
        "select count(*) from (pivot 'sales.csv' on name using sum(amount))",
    ],
)  # fmt: skip
def test_a_file_stands_wherever_a_table_can(here, sql):
    write("sales.csv", PLAIN)
    write("Q3 [old]/~it's.CSV", PLAIN)
    (here / "link.csv").symlink_to("sales.csv")
    assert query(sql).values[1] == ("3",)


def test_a_query_needs_a_yes_for_each_kind_of_thing_that_it_reads():
    variables = {"sales": pd.DataFrame({"id": range(60)})}
    assert query_needs("from sales where 'a.csv' > ''", variables) == {"values"}
    assert query_needs("from 'sales.csv'", variables) == {"files"}
    assert query_needs("from sales, 'a.csv'", variables) == {"files", "values"}
    assert query_needs("from Sheet1", variables, "a.xlsx") == {"files"}
    write("d/a.csv", PLAIN)
    assert query("from sales, 'd/*.csv'", **variables).cut_from == ("sales", "./d/a.csv")


@pytest.mark.parametrize("button", ["Allow once", "Deny"])
def test_a_plan_reads_files_only_after_a_yes_for_files(here, kernel, server, button):
    workbook(S=[["id", "name"], [1, "Zelda"]])
    parquet("d/a.parquet", "select 1 as id")
    kernel.ok(f"%cd -q {here}")
    kernel.ok("%goalplan share values")
    look = call("query", sql="from S join 'd/*.parquet' using (id)", source="a.xlsx")
    server.script(look, say("1. Fine."))
    kernel.answer("%plan count them", button)
    kernel.ok("%cd -q -")
    assert ("Zelda" in server.seen[-1].text) == (button != "Deny")


def test_notes_are_masked():
    write("a.csv", "Key: sesame\n\n" + PLAIN)
    found = run_query("from 'a.csv'", {}, lambda text: text.replace("sesame", "[secret]"))
    assert "'Key: [secret]'" in found.text


def test_the_plain_code_gives_the_same_result_and_finds_new_files():
    def exported():
        with duckdb.connect() as db:
            exec("\n".join([*code.helpers, code.setup]), {"db": db})
            names, rows = texts_of(db.sql(code.sql))
        return (tuple(names), *rows)

    write("a.csv", ("Title\n\n" + PLAIN.replace(",", ";").replace(".", ",")).encode("cp1252"))
    workbook(S=[["id", "day"], [1, "13/01/2024"], [2, "n/a"]])
    parquet("d/1.parquet", "select 1 as id")
    sql = "from 'a.csv' join S using (id) join 'd/*.parquet' using (id) order by id"
    code = file_code(sql, "a.xlsx")
    parquet("d/2.parquet", "select 2 as id")
    assert exported() == query(sql, "a.xlsx").values
    assert len(exported()) == 3
    write("a.csv", "Title\n\namount;name;id\n7;Al;1\n")
    with pytest.raises(duckdb.Error, match=r"a\.csv has another header"):
        exported()


@pytest.mark.parametrize(
    "data",
    ['\ufeff"net\nprice",b,\r\n1,2,\r\n', 'a, "b, c"\n1, 2\n', ",a|b\n0,5\n", "sep=;\né;b\n1;2\n"],
)
def test_the_plain_code_takes_the_header_that_it_was_written_for(data):
    write("a.csv", data)
    code = file_code("from 'a.csv'")
    with duckdb.connect() as db:
        exec("\n".join([*code.helpers, code.setup]), {"db": db})
        names, rows = texts_of(db.sql(code.sql))
    assert (tuple(names), *rows) == query("from 'a.csv'").values
