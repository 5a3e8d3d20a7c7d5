"""Imports point toward the core, lazy ones too."""

import ast
import re
import sys
from graphlib import TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import pytest

import goalplan_magics

ROOT = Path(goalplan_magics.__file__).parent
CORE = {"core", "agent", "plans", "goals"}
READING = {"introspection", "tables", "analysis"}
BASE = CORE | READING | {"settings", "masking", "providers", "magic_names"}
PARTS = BASE | {
    "models",
    "kernel",
    "variables",
    "proof",
    "keep",
    "journal",
    "cache",
    "ui",
    "mcp_client",
    "outside",
}
MAY_IMPORT = {
    "introspection": set(),
    "tables": {"introspection"},
    "analysis": {"introspection", "tables"},
    **dict.fromkeys(CORE, CORE | READING),
    "magic_names": set(),
    "masking": {"core"},
    "providers": {"core"},
    "settings": {"core", "providers"},
    "models": BASE,
    "kernel": BASE,
    "journal": BASE | {"kernel"},
    "variables": BASE | {"kernel"},
    "proof": BASE | {"kernel", "variables"},
    "keep": BASE | {"kernel", "variables"},
    "cache": BASE | {"models"},
    "ui": PARTS - {"journal"},
    "app": PARTS,
    "magics": PARTS | {"app"},
    "api": PARTS | {"app"},
    "mcp_client": BASE | {"kernel"},
    "outside": BASE | {"models", "mcp_client"},
    "cli": PARTS | {"app"},
    "__main__": {"cli"},
    "__init__": PARTS | {"api", "app", "magics"},
}


def imports_of(path):
    package = ".".join(path.relative_to(ROOT.parent).parts[:-1])
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)


def layer_of(path):
    return path.relative_to(ROOT).parts[0].removesuffix(".py")


@pytest.mark.parametrize("layer", sorted({layer_of(path) for path in ROOT.rglob("*.py")}))
def test_a_layer_imports_only_those_nearer_the_core(layer):
    wrong = [
        (path.name, name)
        for path in ROOT.rglob("*.py")
        if layer_of(path) == layer
        for name in imports_of(path)
        if name.startswith("goalplan_magics.")
        and name.split(".")[1] not in MAY_IMPORT[layer] | {layer}
    ]
    assert wrong == []


def module_of(path):
    return ".".join(path.relative_to(ROOT.parent).with_suffix("").parts).removesuffix(".__init__")


def test_no_modules_import_each_other_in_a_circle():
    paths = {module_of(path): path for path in ROOT.rglob("*.py")}
    graph = {
        module: {name if name in paths else name.rpartition(".")[0] for name in imports_of(path)}
        for module, path in paths.items()
    }
    assert "goalplan_magics.app.session" in graph["goalplan_magics.app.notebook"]
    TopologicalSorter(graph).prepare()  # raises, and names the circle


def test_the_core_needs_only_the_standard_library_and_a_markdown_parser():
    paths = (path for path in ROOT.rglob("*.py") if layer_of(path) in CORE)
    packages = {name.split(".")[0] for path in paths for name in imports_of(path)}
    assert packages - sys.stdlib_module_names == {"goalplan_magics", "markdown_it"}


def test_one_function_sends_every_request():
    senders = {
        path.relative_to(ROOT).as_posix()
        for path in ROOT.rglob("*.py")
        if ".complete(" in path.read_text(encoding="utf-8")
    }
    assert senders == {
        "agent/request.py",
        "models/local/model.py",
        "models/self_hosted.py",
    }  # two pass it on


def test_the_map_in_the_docs_agrees_with_the_tree(pytestconfig):
    page = (pytestconfig.rootpath / "docs" / "architecture.md").read_text(encoding="utf-8")
    table = page.partition("## Layout")[2].partition("\n## ")[0]
    listed = {name for row in re.findall(r"(?m)^\|([^|]*)", table) for name in row.split("`")[1::2]}
    folders = {f"{p.parent.relative_to(ROOT).as_posix()}/" for p in ROOT.glob("*/__init__.py")}
    assert listed == folders | {path.name for path in ROOT.glob("*.py")}
    page += (pytestconfig.rootpath / "docs" / "patches.md").read_text(encoding="utf-8")
    named = set(re.findall(r"`([a-z_]+(?:/[a-z_]+)+\.py)`", page))
    assert [name for name in named if not (ROOT / name).exists() and "test" not in name] == []


def test_only_the_formats_and_the_wire_ask_how_a_model_sends_code():
    def readers(attribute):
        return {
            path.relative_to(ROOT).as_posix()
            for path in ROOT.rglob("*.py")
            if layer_of(path) != "models" and re.search(attribute, path.read_text(encoding="utf-8"))
        }

    assert readers(r"\.fenced\b|FencedText|\bToolCalls\b") == {"agent/formats.py", "core/model.py"}
    assert readers(r"SmallModelPolicy|model\.parameters") == {"agent/policy.py"}
