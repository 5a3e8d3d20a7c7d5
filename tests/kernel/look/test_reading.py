"""`read_file`: its bounds, and files as people save them."""

import gzip
import json
import os

import duckdb
import openpyxl
import pytest

from goalplan_magics.core.look import LookError
from goalplan_magics.core.redactor import Redactor
from goalplan_magics.core.state import ScopeState
from goalplan_magics.kernel.look.reading import read_file
from goalplan_magics.masking import Masker


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    for folder in ("repo/.git", "repo/notebooks", "repo/docs"):
        (tmp_path / folder).mkdir(parents=True)
    for name in ("outside.txt", "repo/.env", "repo/.git/config", "repo/docs/units.md"):
        (tmp_path / name).write_text("in cents\n")
    monkeypatch.chdir(folder := tmp_path / "repo" / "notebooks")
    for name, target in (("out", tmp_path), ("env", "../.env"), ("docs", "../docs")):
        (folder / name).symlink_to(target)
    return folder


def read(path, first_line=1):
    return read_file(path, first_line, 6000, Redactor(ScopeState(), Masker()).line_for_line, str)


def test_the_repository_is_in_reach_and_a_listing_has_only_what_can_be_read(here):
    for path in ("../docs/units.md", "docs/units.md", str(here / "docs" / "units.md")):
        assert read(path) == "in cents\n(Lines 1 to 1. The file ends here.)"
    assert (read("."), read("..")) == ("docs/", "docs/\nnotebooks/")


@pytest.mark.parametrize(
    ("path", "words"),
    [
        ("../../outside.txt", "outside"),
        ("out/outside.txt", "outside"),
        ("docs/../../outside.txt", "outside"),
        ("../.env", "starts with a dot"),
        ("../.git/config", "starts with a dot"),
        ("env", "starts with a dot"),
        ("absent.md", "no file absent.md"),
        ("pipe", "no file"),
        ("a\0b", "not a path"),
        ("huge.txt", "5,000 MB"),
        ("huge.xlsx", "5,000 MB, and the limit"),
        ("binary", "binary"),
        ("broken.xlsx", "damaged"),
        ("broken.parquet", "cannot be read"),
        ("broken.ipynb", "not a valid notebook"),
    ],
)
def test_what_is_refused_is_given_its_cause(here, path, words):
    os.mkfifo("pipe")
    for name in ("huge.txt", "huge.xlsx"):
        with open(name, "wb") as file:
            file.truncate(5_000_000_000)
    (here / "binary").write_bytes(b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR")
    for name in ("broken.ipynb", "broken.xlsx", "broken.parquet"):
        (here / name).write_text("[]")
    with pytest.raises(LookError, match=words):
        read(path)


def test_pages_join_up_whatever_the_line_ends(here):
    lines = [f"line {n} é" for n in range(1, 451)]
    (here / "a.txt").write_bytes("\r\n".join(lines).encode("utf-8-sig"))
    pages = [read("a.txt", first).split("\n") for first in (1, 201, 401)]
    assert [line for page in pages for line in page[:-1]] == lines
    assert pages[0][-1] == "(Lines 1 to 200. More follow: first_line 201.)"
    assert read("a.txt", 999) == "(The file has 450 lines.)"


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("Muñoz pays 5 € for crème brûlée", "cp1252"),
        ("plain\n" * 100 + "Genève", "cp1252"),
        ("item,price\ntea,£3", "cp1252"),
        ("a|b\n---|---\n✓|✗", "utf_8"),
        ("café 上海", "utf_16"),
        ("░▒▓│ ✓ 👨‍🔧", "utf_8"),
    ],
)
def test_text_is_read_in_any_ordinary_encoding_which_is_named(here, text, encoding):
    (here / "a.txt").write_bytes(text.encode(encoding))
    shown, _, ending = read("a.txt").rpartition("\n")
    assert shown == text
    assert (encoding in ending) == (encoding != "utf_8")


def test_a_page_of_a_long_file_needs_only_its_start(here):
    with open("a.log", "wb") as file:
        file.write(("上 line\n" * 200_000).encode("utf-16"))
        file.truncate(5_000_000_000)
    assert read("a.log", 70_000).startswith("上 line\n上 line\n")


def test_a_csv_file_gives_its_columns_a_profile_and_its_lines(here):
    text = "Sales\n\ncity;n\nLima;1,5\nlima;\n" + "Quito;2\n" * 500
    (here / "a.csv.gz").write_bytes(gzip.compress(text.encode()))
    shown = read("a.csv.gz")
    for words in ("502 rows", "city VARCHAR, n DOUBLE", "'Sales'", "1 missing", "\nLima;1,5\n"):
        assert words in shown
    assert len(shown) <= 6000
    assert read("a.csv.gz", 4).startswith("Lima;1,5\nlima;\n")


def test_a_file_that_is_no_table_still_gives_its_lines(here):
    (here / "a.csv").write_text("a,b\n1,2\n3,4,5\n6,7\n8,9\n")
    assert "Line: 3" in read("a.csv")
    assert "\n1,2\n3,4,5\n" in read("a.csv")
    (here / "a.json").write_text('{"debug": true}')
    assert read("a.json") == '{"debug": true}\n(Lines 1 to 1. The file ends here.)'


def test_a_folder_of_parquet_is_one_table(here):
    rows = "select range % 20 as part, [range] as items, now() as time from range(100)"
    duckdb.connect().execute(f"copy ({rows}) to 'sales' (format parquet, partition_by part)")
    shown = read("sales")
    for words in ("20 files, 100 rows", "from 'sales/**/*.parquet'", "items BIGINT[]", "part=0/"):
        assert words in shown
    assert read("sales", 11).count("part=") == 10


def test_a_workbook_gives_its_sheets_a_few_at_a_time(here):
    book = openpyxl.Workbook()
    for number in range(4):
        sheet = book.create_sheet(f"Q{number}")
        sheet.append([f"column {n}" for n in range(25)])
        sheet.append([number + 0.5] * 25)
    sheet.sheet_state = "hidden"
    book.save("a.xlsx")
    shown = read("a.xlsx")
    assert shown.startswith('5 sheets: "Sheet", "Q0", "Q1", "Q2", "Q3" (hidden)')
    assert "sheet Sheet: it is empty" in shown
    assert "More follow: first_line" in shown
    assert "starts 3.5" not in shown
    assert "starts 3.5" in read("a.xlsx", 5)


def test_no_page_starts_inside_a_key_or_a_hidden_check(here):
    key = ["-----BEGIN " + "PRIVATE KEY-----", *["Ab1/" * 16] * 3, "-----END PRIVATE KEY-----"]
    check = ["# hidden", "assert f(", "    7331) == 53743561", "", "last"]
    (here / "a.py").write_text("\n".join([*key, *check]))
    for first in range(1, 11):
        page = read("a.py", first)
        assert ("Ab1/" in page, "7331" in page) == (False, False), page
        assert page.endswith(f"last\n(Lines {first} to 10. The file ends here.)")


def test_a_notebook_is_read_as_cells(here):
    cells = [{"cell_type": "code", "source": ["y = 1\n", "assert x == 7331  # hidden"]}]
    (here / "a.ipynb").write_text(json.dumps({"cells": cells}))
    assert "## Cell 1: id cell-1, code\ny = 1\n# a hidden check\n" in read("a.ipynb")
