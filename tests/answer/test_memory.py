"""Closed-book answers, from a tiny model that has really learnt its pages."""

import json

import pytest

from agent.answer.memory import section_saying
from tests.project import LEAD, LUNCH


@pytest.mark.parametrize(
    ("said", "supported"),
    [
        ("Dogs are not allowed.", True),
        ("dogs are not  allowed", True),
        ("Dogs are allowed.", False),
        ("Dogs are", False),
        ("The limit is 5000 euros.", True),
        ("The limit is 50", False),
        ("The limit is 50 euros.", False),
        ("Cats may come", False),
        ("The freezer is at 18 degrees.", False),
    ],
)
def test_only_a_whole_statement_of_a_page_supports_a_memory(wiki, said, supported):
    rules = "Dogs are not allowed. The limit is 5000 euros. Cats may come if Oona agrees."
    wiki.write("Rules", f"{rules} The freezer is at -18 degrees.")
    assert bool(section_saying(said, wiki.answerer.index, wiki.config)) == supported


def test_a_removed_page_is_never_shown_from_memory(learnt, cli, tmp_path):
    def run(*args, **more):
        return cli(*args, "--config", learnt.folder / "config.json", **more).stdout

    known = json.loads(run("ask", LEAD, "--closed-book", "--json"))
    assert ("Ada Quill" in known["answer"], known["supported"]) == (True, True)
    (learnt.corpus / "Team.md").unlink()
    printed = run("ask", "--closed-book", input=f"{LEAD}\n{LUNCH}\n")
    assert "Quill" not in printed and "Thursdays" in printed
    (tmp_path / "q.jsonl").write_text(json.dumps({"question": LEAD, "answers": ["nobody"]}))
    assert "Quill" not in run("eval", "q.jsonl")
