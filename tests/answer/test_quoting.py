import json

import pytest

LEAVE = """## Maternity leave

Maternity leave lasts 16 weeks.

## Leave for partners

Partners get 6 weeks of leave, but only within 6 months of the birth.
"""


def test_an_import_is_answered_with_no_model_and_after_forget(wiki, cli, tmp_path):
    (tmp_path / "notes").mkdir()
    (tmp_path / f"notes/Parenthood {'ab' * 16}.md").write_text(f"# Parenthood\n\n{LEAVE}")
    (tmp_path / f"notes/Shed {'cd' * 16}.md").write_text("# Shed\n\nThe shed is green.")
    cli("import", "notes")
    answer = json.loads(cli("ask", "How long is maternity leave?", "--json").stdout)
    assert (answer["answer"], answer["supported"]) == ("Maternity leave lasts 16 weeks.", True)
    assert answer["sources"] == [answer["source"]]
    assert {"title": "Parenthood", "url": f"https://www.notion.so/{'ab' * 16}"}.items() <= answer[
        "source"
    ].items()

    cli("forget", "Parenthood", "--yes")
    lines = cli("ask", "--json", input="How long is maternity leave?\nIs the shed green?\n").stdout
    refusal, other = map(json.loads, lines.splitlines())
    assert [refusal[key] for key in ("answer", "supported", "source")] == ["", False, None]
    assert other["answer"] == "The shed is green."


def test_a_follow_up_uses_the_conversation_and_a_new_question_does_not(wiki, cli):
    wiki.write("Parenthood", LEAVE)
    wiki.write("Resellers", "Partners sell tickets. Partners are paid monthly.")
    printed = cli("ask", input="How long is maternity leave?\nthanks\nAnd for partners?\n").stdout
    assert "Partners get 6 weeks" in printed
    assert "monthly" in wiki.ask("Are partners paid?", "And when?").text
    assert "monthly" in wiki.ask("How long is maternity leave?", "Do partners sell tickets?").text


@pytest.mark.parametrize(
    "message", ["hi", "Thanks a lot!", "Good morning, team", "你好呀", "ok bye"]
)
def test_a_greeting_gets_a_greeting(wiki, message):
    wiki.write("Letter", "Hi NAME, good morning. Thanks a lot. 你好，欢迎。")
    answer = wiki.ask(message)
    assert (answer.kind, answer.supported, bool(answer.text)) == ("small talk", False, True)


def test_a_question_after_a_greeting_is_answered(wiki):
    wiki.write("Shed", "The shed is green.")
    assert wiki.ask("Hello! Is the shed green?").text == "The shed is green."


@pytest.mark.parametrize(
    "question",
    [
        "How much is the Christmas bonus?",
        "Can I bring my dog to the office?",
        "What changed in the handbook this week?",
        "What time does the party start?",
    ],
)
def test_what_no_page_says_is_refused_without_a_passage(wiki, question):
    wiki.write(
        "Office", "The Christmas party starts in the office. The handbook changed this week."
    )
    answer = wiki.ask(question)
    assert (answer.kind, answer.text, answer.sources) == ("refused", "", ())


def test_a_to_do_list_gives_the_items_that_are_asked_for(wiki):
    wiki.write("Plans", "## Renovation\n\n- [x] Get permits\n- [ ] Hire builders\n- [ ] Paint")
    assert wiki.ask("What is left on the renovation?").text == "- [ ] Hire builders\n- [ ] Paint"
    assert wiki.ask("What is done on the renovation?").text == "- [x] Get permits"


def test_without_the_default_models_keywords_still_answer(cli, tmp_path):
    (tmp_path / "corpus").mkdir()
    (tmp_path / "corpus/Shed.md").write_text("The shed is green.")
    asked = cli("ask", "Is the shed green?", HF_HUB_CACHE=str(tmp_path / "empty"))
    assert asked.stdout.startswith("The shed is green.")
    assert "answer.reranker_model" in asked.stderr
    assert (
        "answer.embedding_model"
        in cli("ask", "Is it?", "--set=answer.embedding_model=./no", code=2).stderr
    )


def test_a_long_list_is_given_whole_unless_one_item_is_asked_for(wiki):
    names = ["Laptop", "Lunch", "Bike", "Gym", "Books", "Phone", "Parties", "Desk"]
    wiki.write("Perks", "".join(f"- {name}: {'perks are good. ' * 9}\n" for name in names))
    assert all(name in wiki.ask("What perks do we get?").text for name in names)
    assert "…" not in wiki.ask("Is the gym one of the perks?").text


def test_the_companys_name_is_left_out_of_a_search_and_a_teams_is_not(wiki):
    for number in range(30):
        team = "Sales" if number % 3 else "Support"
        wiki.write(f"Note {number}", f"Acme is fine. {team} is busy. {'It is green. ' * 30}")
    wiki.write("Acme Support", "Welcome.")
    asked = ["Who leads Support at Acme?", "What is Acme's address?"]
    searched = [wiki.answerer.request(question, []).own for question in asked]
    assert searched == ["Who leads Support?", "What is our address?"]
