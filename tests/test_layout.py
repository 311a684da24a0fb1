"""Which package may import which. docs/architecture.md gives the reasons."""

import ast

import pytest

from tests.conftest import ROOT

OPEN_TO_ALL = {"config", "errors", "storage"}
MAY_IMPORT = {
    "hldp": set(),
    "sources": {"hldp"},
    "corpus": {"hldp", "sources"},
    "study": {"hldp"},
    "model": {"hldp", "torch"},
    "training": {"hldp", "model", "torch"},
    "answer": {"corpus", "study", "model"},
    "runs": set(),
    "pipeline": {"hldp", "sources", "corpus", "study", "model", "training", "answer", "runs"},
    "daemon": {"runs", "corpus", "dashboard"},
}


def imports(folder):
    for file in folder.rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_text("utf-8"))):
            if isinstance(node, ast.Import):
                yield from (alias.name.split(".") for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield from ([*node.module.split("."), alias.name] for alias in node.names)


@pytest.mark.parametrize("package", MAY_IMPORT)
def test_a_package_imports_only_what_it_may(package):
    found = {
        parts[parts[0] == "agent"]
        for parts in imports(ROOT / "agent" / package)
        if parts[0] in ("agent", "dashboard", "torch")
    }
    assert found - OPEN_TO_ALL - MAY_IMPORT[package] - {package} == set()


def test_the_dashboard_imports_nothing_of_the_agent():
    assert "agent" not in {parts[0] for parts in imports(ROOT / "dashboard")}
