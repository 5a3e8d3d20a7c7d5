"""`read_file`: its bounds, and files as people save them."""

import json
import os

import pytest

from goalplan_magics.core.look import LookError
from goalplan_magics.core.redactor import Redactor
from goalplan_magics.core.state import ScopeState
from goalplan_magics.kernel.look.files import read_file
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
    return read_file(path, first_line, 6000, Redactor(ScopeState(), Masker()).line_for_line)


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
        ("huge.csv", "5,000 MB"),
        ("binary", "not UTF-8 text: it has the byte 0x89"),
        ("zeros", "binary"),
        ("cp1252", "another encoding"),
        ("utf-16", "another encoding"),
        ("broken.ipynb", "not a valid notebook"),
    ],
)
def test_what_is_refused_is_given_its_cause(here, path, words):
    os.mkfifo("pipe")
    with open("huge.csv", "wb") as file:
        file.truncate(5_000_000_000)
    files = {name: "café".encode(name) for name in ("cp1252", "utf-16")}
    for name, data in (
        files | {"binary": b"\x89PNG", "zeros": bytes(9), "broken.ipynb": b"[]"}
    ).items():
        (here / name).write_bytes(data)
    with pytest.raises(LookError, match=words):
        read(path)


def test_pages_join_up_whatever_the_line_ends(here):
    lines = [f"line {n} é" for n in range(1, 451)]
    (here / "a.txt").write_bytes("\r\n".join(lines).encode("utf-8-sig"))
    pages = [read("a.txt", first).split("\n") for first in (1, 201, 401)]
    assert [line for page in pages for line in page[:-1]] == lines
    assert pages[0][-1] == "(Lines 1 to 200. More follow: first_line 201.)"
    assert read("a.txt", 999) == "(The file has 450 lines.)"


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
