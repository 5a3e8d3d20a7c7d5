"""What a team's tools do to a notebook's cells."""

import subprocess
import sys

import black
import isort
import jupytext
import nbformat


def notebook_of(sources):
    kernel = {"name": "python3", "display_name": "Python", "language": "python"}
    cells = list(map(nbformat.v4.new_code_cell, sources))
    return nbformat.v4.new_notebook(cells=cells, metadata={"kernelspec": kernel})


def after_black(sources):
    def formatted(source):
        try:
            return black.format_cell(source, fast=True, mode=black.Mode(is_ipynb=True))
        except black.NothingChanged:
            return source

    return list(map(formatted, sources))


def after_isort(sources):
    return [isort.code(source) for source in sources]


def after_ruff(sources):
    text = nbformat.writes(notebook_of(sources))
    for command in (["check", "--fix", "--exit-zero", "--extend-select=I"], ["format"]):
        ruff = [sys.executable, "-m", "ruff", *command, "--isolated", "--stdin-filename=a.ipynb"]
        text = subprocess.run(
            ruff, input=text, capture_output=True, encoding="utf-8", check=True
        ).stdout
    return [cell.source for cell in nbformat.reads(text, 4).cells]


def as_script(sources):
    return jupytext.writes(notebook_of(sources), "py:percent")


def after_jupytext(sources):
    return [cell.source for cell in jupytext.reads(as_script(sources), "py:percent").cells]


FORMATTERS = [after_black, after_isort, after_ruff, after_jupytext]
