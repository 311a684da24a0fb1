import pytest

from agent.errors import AgentError, InputError
from agent.runs import asked


@pytest.fixture
def output(tmp_path):
    return tmp_path / "output"


def questions(output):
    return {row["question"] for row in asked.stored_questions(output)}


def stored_bytes(output):
    return b"".join(path.read_bytes() for path in output.rglob("*") if path.is_file())


def test_reading_and_forgetting_make_no_file(output):
    asked.forget_questions(output, "a.md", "A", "Text")
    asked.expire_questions(output, 0)
    assert asked.added_questions(output) == [] and not output.exists()


def test_a_repeat_is_counted_and_only_the_exam_outlives_the_time(output, tmp_path):
    asked.record_question(output, tmp_path, "Who?", "Ada", ["a.md"], "It is Oona")
    for question in ("Who?", "Where is the quokka?"):
        asked.record_question(output, tmp_path, question)
    row = asked.stored_questions(output)[1]
    assert (row["times"], row["wrong"], row["answer"]) == (2, True, "Ada")
    with pytest.raises(InputError, match="word or a number"):
        asked.add_to_exam(output, row["id"], " ? ")
    asked.add_to_exam(output, row["id"], "Oona")
    asked.expire_questions(output, 1)
    assert len(questions(output)) == 2
    asked.expire_questions(output, 0)
    assert asked.added_questions(output) == [("Who?", "Oona")]
    assert b"quokka" not in stored_bytes(output)


def test_forgetting_a_page_leaves_no_byte_of_it(output, tmp_path):
    asked.record_question(output, tmp_path, "Cited?", "An old quokka line", ["plan.md"])
    asked.record_question(output, tmp_path, "What is in Wombat plan?")
    asked.record_question(output, tmp_path, "Who named numbat?")
    asked.record_question(output, tmp_path, "Its code name?")
    asked.add_to_exam(output, asked.stored_questions(output)[0]["id"], "numbat")
    asked.record_question(output, tmp_path, "When is lunch?", "At one", ["lunch.md"])
    asked.forget_questions(output, "plan.md", "Wombat plan", "We call it numbat.")
    assert questions(output) == {"When is lunch?"}
    assert not any(word in stored_bytes(output) for word in (b"quokka", b"Wombat", b"numbat"))


def test_an_answer_goes_with_its_page_in_its_own_corpus(output, tmp_path):
    for folder in ("one", "two"):
        asked.record_question(output, tmp_path / folder, folder, "Text", ["a.md"])
    asked.keep_questions(output, tmp_path / "one", {"a.md"})
    asked.keep_questions(output, tmp_path / "two", {"b.md"})
    assert questions(output) == {"one"}


def test_a_damaged_file_is_named(output):
    (output / "daemon").mkdir(parents=True)
    (output / "daemon" / "questions.sqlite").write_text("not a database, " * 99)
    with pytest.raises(AgentError, match=r"questions\.sqlite"):
        asked.added_questions(output)
