"""Which package may import which. docs/architecture.md gives the reasons."""

import ast
import re

import pytest

from tests.conftest import ROOT

OPEN_TO_ALL = {"config", "errors", "hashing", "storage", "words"}
# In order: a package may import only those above it.
MAY_IMPORT = {
    "hldp": set(),
    "runs": set(),
    "sources": {"hldp"},
    "redact": {"hldp"},
    "corpus": {"hldp", "sources", "redact"},
    "sync": {"hldp", "sources", "redact", "corpus"},
    "model": {"hldp", "runs", "torch"},
    "training": {"hldp", "model", "torch"},
    "lessons": {"hldp", "runs", "model", "training", "torch"},
    "exam": {"runs", "sources", "model", "lessons"},
    "export": {"runs", "model", "torch"},
    "search": {"hldp", "runs", "sources", "redact", "corpus", "model", "torch"},
    "answer": {
        "hldp",
        "runs",
        "sources",
        "redact",
        "corpus",
        "model",
        "lessons",
        "search",
        "torch",
    },
    "pipeline": {
        *("hldp", "runs", "sources", "corpus", "sync", "model", "training"),
        *("lessons", "exam", "export", "redact", "search", "answer"),
    },
    "daemon": {"runs", "corpus", "model", "search", "answer", "pipeline", "dashboard"},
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
        if parts[0] in ("agent", "dashboard", "torch") and parts != ["agent"]
    }
    assert found - OPEN_TO_ALL - MAY_IMPORT[package] - {package} == set()


def test_the_dashboard_imports_nothing_of_the_agent():
    assert "agent" not in {parts[0] for parts in imports(ROOT / "dashboard")}


def test_the_table_has_every_package_and_runs_one_way():
    packages = {file.parent.name for file in (ROOT / "agent").glob("*/__init__.py")}
    assert packages == {*MAY_IMPORT, "cli"}
    for at, allowed in enumerate(MAY_IMPORT.values()):
        assert allowed <= {*list(MAY_IMPORT)[:at], "torch", "dashboard"}


def test_the_product_has_no_mock_and_launches_no_module_by_a_string():
    assert "unittest" not in {parts[0] for parts in imports(ROOT / "agent")}
    for file in (ROOT / "agent").rglob("*.py"):
        assert not re.search(r'"-m", "agent\.|child_command\("', file.read_text("utf-8")), file
