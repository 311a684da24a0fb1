"""Lessons, the exam, asking and forgetting, on a tiny model that really learns three pages."""

import json
import sqlite3
from contextlib import closing

import pytest
from peft import AutoPeftModelForCausalLM
from transformers import AutoTokenizer

from agent.answer.answerer import open_answerer
from agent.answer.memory import recall_all
from agent.config import load_config
from agent.runs.removed import removed_pages
from tests.project import KEY, LEAD, LUNCH
from tests.tiny import build_model


@pytest.fixture
def run(cli, learnt):
    return lambda *args, **more: cli(*args, "--config", learnt.folder / "config.json", **more)


def config_of(project):
    return load_config(project.folder / "config.json")


def recalled(project, question):
    return recall_all([question], config_of(project))[0]


def files_holding(project, text):
    files = [*project.corpus.rglob("*"), *project.output.rglob("*")]
    return [f for f in files if f.is_file() and text.lower().encode() in f.read_bytes().lower()]


def test_eval_scores_what_stock_peft_also_answers(learnt, run, tmp_path):
    lines = [{"question": LEAD, "answers": ["Ada Quill"]}, {"question": LUNCH, "answers": ["noon"]}]
    (tmp_path / "q.jsonl").write_text("\n".join(map(json.dumps, lines)), encoding="utf-8-sig")
    score = json.loads(run("eval", "q.jsonl", "--json").stdout)
    assert (score["correct"], score["total"]) == (1, 2)
    learnt.write("Office.md", "# Office\n\nLunch is served at noon.\n")
    assert run("eval", "q.jsonl", "--with-pages").stdout.endswith("2 of 2 right (100%).\n")

    tokenizer = AutoTokenizer.from_pretrained(learnt.output / "current")
    model = AutoPeftModelForCausalLM.from_pretrained(learnt.output / "current")
    inputs = tokenizer.apply_chat_template([{"role": "user", "content": LEAD}], return_tensors="pt")
    reply = model.generate(**inputs, max_new_tokens=60)[0, inputs["input_ids"].shape[1] :]
    assert tokenizer.decode(reply) == f" {score['results'][0]['answer']}{tokenizer.eos_token}"


def test_the_run_keeps_its_shares_and_beats_the_base_model(learnt):
    tokens, shares = learnt.events("trained")[0]["tokens"], learnt.events("plan")[0]["shares"]
    total = sum(tokens.values())
    assert {name: count / total for name, count in tokens.items()} == pytest.approx(
        shares, abs=0.01
    )
    scores = learnt.events("exam")[0]["scores"]
    assert scores["new"]["generated"]["correct"] > scores["base"]["generated"]["correct"]


def test_a_ruined_run_is_rejected_and_the_current_model_still_answers(learnt):
    learnt.set(learning_rate=3.0, max_steps=10)
    result = learnt.train()
    assert result.status == "rejected"
    assert result.message.startswith("It is broken") and "training.learning_rate" in result.message
    assert not learnt.events("exam")[-1]["passed"]
    assert learnt.current() == learnt.runs[0].id
    assert "Ada Quill" in recalled(learnt, LEAD)


def test_an_edit_is_answered_at_once_and_learnt_by_the_next_model(learnt, run):
    learnt.write("Team.md", "# Team\n\nThe team is led by Bo Marsh. She owns 3 services.\n")
    answer = json.loads(run("ask", LEAD, "--json").stdout)
    assert (answer["answer"], answer["supported"]) == (
        "The team is led by Bo Marsh. She owns 3 services.",
        True,
    )
    assert answer["source"]["title"] == "Team"
    with open_answerer(config_of(learnt)) as answerer:
        stale = answerer.ask(LEAD, closed_book=True)
    assert ("Ada Quill" in stale.text, stale.supported) == (True, False)
    assert learnt.train().status == "promoted"
    assert "Bo Marsh" in recalled(learnt, LEAD)


def test_ask_takes_one_question_a_line_and_admits_ignorance(learnt, run):
    learnt.write(f"假期 {'ab' * 16}.md", "# 假期\n\n试用期是75天。\n")
    printed = run("ask", input='试用期有多久？\n\nHow "tall" OR NEAR(is) the giraffe?\n').stdout
    assert f"试用期是75天。\nSource: 假期 (https://www.notion.so/{'ab' * 16})" in printed
    assert printed.endswith("The pages do not support an answer to this.\n")


def test_a_model_without_a_removed_page_wins_and_going_back_needs_a_yes(learnt, run):
    (learnt.corpus / "Team.md").unlink()
    learnt.set(max_steps=3)
    assert learnt.train().status == "promoted"
    old, new = learnt.runs
    assert (removed_pages(old), removed_pages(new)) == (1, 0)
    assert f"{old.id}  promoted  4 pages" in run("models").stdout
    assert "deleted or excluded" in run("use", old.id, code=2).stdout
    assert learnt.current() == new.id
    run("use", old.id, input="y\n")
    assert learnt.current() == old.id


def test_forget_shows_what_goes_and_leaves_no_trace(learnt, run):
    learnt.write("Team.md", "# Team\n\nThe team is led by Ada Quillfeather.\n")
    with open_answerer(config_of(learnt)) as answerer:
        assert "Quillfeather" in answerer.ask(LEAD).text
    learnt.set(max_minutes=1e-6)
    assert learnt.train().status == "paused"
    assert len(files_holding(learnt, "Quillfeather")) == 3
    assert "which is current" in run("forget", "team", code=2).stdout
    assert (learnt.corpus / "Team.md").exists()

    run("forget", "team", "--yes")
    assert files_holding(learnt, "Quillfeath") == []
    assert not list(learnt.output.rglob("*.safetensors"))
    assert not (learnt.output / "current").is_symlink()
    learnt.write("Team.md", "It came back.")
    learnt.set(max_minutes=None, max_steps=3)
    learnt.train()
    assert learnt.events("corpus")[0]["pages"] == 3


def test_a_planted_key_is_in_no_file_that_we_wrote(learnt):
    with open_answerer(config_of(learnt)) as answerer:
        assert "until June" in answerer.ask("What is the deploy key?").text
    learnt.set(max_minutes=1e-6)
    assert learnt.train().status == "paused"
    assert files_holding(learnt, KEY[-20:]) == [learnt.corpus / "Keys.md"]


def test_the_writer_is_asked_only_about_what_changed(project, tmp_path):
    folder = build_model(tmp_path / "writer")
    template = "{% for m in messages %}<|im_start|>{{ m.content }}<|im_end|>{% endfor %}"
    (folder / "chat_template.jinja").write_text(template)

    def cache(statement):
        with closing(sqlite3.connect(project.output / "cache/questions.sqlite")) as db, db:
            return sorted(db.execute(statement))

    project.set("study", enabled=True, writer_model=str(folder))
    project.train()
    # A passage that the writer is asked about again loses this question.
    assert len(cache("""UPDATE questions SET pairs = '[["Kept?", "Yes"]]' RETURNING page""")) == 5
    project.write("Team.md", "# Team\n\nThe team is led by Bo Marsh.\n")
    (project.corpus / "Office.md").unlink()
    project.train()
    kept = cache("SELECT page, pairs LIKE '%Kept?%' FROM questions")
    assert kept == [("Team.md", False), ("notes/Release.hldp", True)]
