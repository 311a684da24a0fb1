from collections import Counter
from dataclasses import replace
from pathlib import Path
from random import Random

import pytest
from hypothesis import given

from agent.config import make_config
from agent.corpus.reading import read_corpus
from agent.errors import InputError
from agent.exam.generation import generate_questions
from agent.exam.grading import Scores, rejection_reason
from agent.exam.questions import parse_questions
from agent.hldp import Block, Page, Tag
from agent.lessons.passage_set import make_passage_set
from agent.lessons.passages import Passage, passages_of
from agent.lessons.salience import LABEL, PLAIN
from agent.lessons.sampler import LessonSampler, is_for_exam, plain
from agent.lessons.spans import spans
from agent.lessons.templates import QuestionTemplates
from agent.lessons.writer_prompt import answered_questions
from agent.words import contains
from tests.conftest import ROOT
from tests.hldp.strategies import pages


def page(title, *lines, properties=()):
    return Page(f"HLDP://Wiki/{title}", title, [Block(None, line) for line in lines], properties)


def sampler_of(*pages, written=None, reserved=()):
    passage_set = make_passage_set(pages, [1] * len(pages))
    return LessonSampler(
        passage_set, QuestionTemplates(lambda word: [], []), written or {}, reserved
    )


def questions(sampler, at, count=200):
    lessons = (sampler.lesson(at, Random(seed)) for seed in range(count))
    return [lesson.question for lesson in lessons if lesson]


@pytest.mark.parametrize(
    ("answer", "accepted", "right"),
    [
        ("It takes 12 minutes.", "12", True),
        ("It takes 120 minutes, or 12.5.", "12", False),
        ("Ask ADA quill!", "Ada Quill", True),
        ("Ask Adam.", "Ada", False),
        ("It costs €1,450.", "1450", True),
        ("试用期是７５天。", "75天", True),
        ("去找祁晚棠领卡", "祁晚棠", True),
        ("去找祁晚领卡", "祁晚棠", False),
    ],
)
def test_answers_are_scored_on_whole_words_or_characters(answer, accepted, right):
    assert contains(answer, accepted) == right


@pytest.mark.parametrize("line", ["{", "[]", '{"question": "a?", "answers": "b"}'])
def test_a_bad_question_is_named_by_its_line(line):
    with pytest.raises(InputError, match=r"q\.jsonl, line 3"):
        parse_questions(f'{{"question": "a?", "answers": [12]}}\r\n\n{line}', Path("q.jsonl"))


def test_names_amounts_and_dates_are_found():
    text = "Usually Ada Quill pays €40 for 3 days on March 2, 2021, with Tally."
    found = {text[start:end]: kind for start, end, kind in spans(text)}
    assert {"€40": "money", "3 days": "duration", "March 2, 2021": "time"}.items() <= found.items()
    assert found["Tally"] == "name"


def test_cells_properties_list_items_and_commands_become_passages():
    blocks = [
        Block(Tag.HEADING_2, "Plans"),
        Block(None, "| Plan | Price |\n| --- | --- |\n| Small | 4 \\| 5 |"),
        Block(None, "You will need:"),
        Block(Tag.LIST_ITEM, "A warm coat (https://example.com/coat)"),
        Block(Tag.CODE_BLOCK, "# roll back\nship astern"),
    ]
    found = passages_of(Page("p", "Shop", blocks, [("Owner", "Ada"), ("导演", "林晓")]))
    assert [passage.text for passage in found] == [
        "Shop, Owner: Ada",
        "Shop的导演：林晓",
        "Small, Price: 4 | 5",
        "You will need:",
        "A warm coat",
        "ship astern",
    ]
    assert [passage.before for passage in found[-2:]] == ["You will need:", "roll back"]
    assert found[-1].setting == "Shop > Plans"


def test_a_question_on_a_page_stays_with_its_answer():
    found = passages_of(page("Site", "Lost your key? Ask Oona. She has spares."))
    assert [passage.text for passage in found] == ["Lost your key? Ask Oona.", "She has spares."]


@given(pages)
def test_any_page_gives_lessons_that_quote_it(page):
    fact = "Oona Mabbot locks the boathouse at 18:30."
    sampler = sampler_of(replace(page, blocks=[*page.blocks, Block(None, fact)]))
    taught = set()
    for at, passage in enumerate(sampler.passage_set.passages):
        if lesson := sampler.lesson(at, Random(at)):
            assert lesson.answer == passage.text and not is_for_exam(lesson.question)
            taught.add(lesson.answer)
    assert fact in taught
    examined = generate_questions(sampler, 3, ["id"])
    assert examined and all(is_for_exam(question.question) for question in examined)


def test_every_passage_of_the_sample_gets_lessons():
    corpus = read_corpus(ROOT / "corpus/sample", make_config({}))
    sampler = sampler_of(*(each.page for each in corpus.pages))
    passages = sampler.passage_set.passages
    assert len(passages) > 30
    assert [p.text for at, p in enumerate(passages) if not questions(sampler, at, 5)] == []


def test_a_property_is_asked_in_both_directions_and_many_wordings():
    asked = questions(sampler_of(page("Hailer", properties=[("Owner", "Ada"), ("Port", "81")])), 0)
    assert len(set(asked)) > 100
    assert {("Hailer" in q, "Ada" in q) for q in asked} >= {(True, False), (False, True)}


def test_a_question_with_conflicting_answers_is_dropped():
    rows = [page(title, properties=[("Owner", "Ada")]) for title in ("Hailer", "Deckplan")]
    assert {"Ada" in question for question in questions(sampler_of(*rows), 0)} == {False}
    twins = [page("Hailer", properties=[("Owner", owner)]) for owner in ("Ada", "Bo")]
    assert {"ada" in question.lower() for question in questions(sampler_of(*twins), 0)} == {True}


def test_boilerplate_is_learnt_once():
    footer = "If you want to work here, have a look at our job ads."
    passage_set = sampler_of(*(page(f"P{n}", f"Fact {n}.", footer) for n in range(5))).passage_set
    assert Counter(passage.text for passage in passage_set.passages)[footer] == 1


def test_a_database_gets_half_of_the_study_at_most():
    rows = [page(f"Day {n}", properties=[("Steps", str(n))]) for n in range(60)]
    prose = [page(f"Note {n}", f"Room {n} holds {n + 7} chairs.") for n in range(10)]
    weights = sampler_of(*rows, *prose).passage_set.weights
    assert sum(weights[:60]) == pytest.approx(sum(weights[60:]))


def test_exam_questions_and_the_users_own_are_never_lessons():
    wiki = page("Office", "Lunch is served on Thursdays by Mabbot Kitchen.")
    own = questions(sampler_of(wiki), 0)[0]
    sampler = sampler_of(wiki, reserved={plain(own)})
    (examined,) = generate_questions(sampler, 5, ["office"])
    assert (
        examined
        == generate_questions(sampler_of(page("New", "Something else."), wiki), 5, ["", "office"])[
            -1
        ]
    )
    assert not {own, examined.question} & set(questions(sampler, 0, 3000))


def test_only_written_questions_that_the_passage_answers_are_kept():
    reply = (
        "Q: When do we eat together? A: on Thursdays\n"
        "Q: Who cooks? A: the head chef\n"
        "Q: Is lunch on Thursdays? A: Thursdays\n"
        "Q: When is it"
    )
    kept = answered_questions(reply, Passage("Lunch is on Thursdays.", "Office"))
    assert kept == [("When do we eat together?", "on Thursdays")]


def scores(right, general=3.0, pages=1.0, total=100):
    return Scores([at < right for at in range(total)], [], general, pages)


@pytest.mark.parametrize(
    ("new", "baselines", "reason"),
    [
        (scores(78), {"current": scores(80)}, None),
        (scores(60), {"current": scores(80)}, "current model 80"),
        (scores(76), {"current": scores(79), "best": scores(85)}, "best model 85"),
        (scores(0, total=6), {"current": scores(5, total=6)}, "current model 5"),
        (scores(2, total=6), {"current": scores(5, total=6)}, None),
        (scores(0, total=2), {"current": scores(2, total=2)}, None),
        (scores(90, general=6.0), {}, "lost its language"),
        (scores(90, pages=float("nan")), {}, "broken"),
    ],
)
def test_a_model_fails_when_broken_or_worse_beyond_noise(new, baselines, reason):
    found = rejection_reason(new, scores(0, pages=4.0), baselines, replayed=True)
    assert found is None if reason is None else reason in found


def test_facts_get_more_lessons_than_prose_and_labels_get_fewest():
    facts = ["Ask Oona for a key.", "The gate shuts at 18:30.", "每周三发布新版本。"]
    prose = ["We like working at Acme.", "Who is involved: the team"]
    labels = ["Pension", "Good reads:", "Ten Ways To Run A Better Meeting", "注意事项"]
    filler = [f"Life at Acme is {'very ' * n}good." for n in range(12)]
    passage_set = make_passage_set([page("Office", *facts, *prose, *labels, *filler)], [1])
    assert passage_set.weights[:9] == [1] * 3 + [PLAIN] * 2 + [LABEL] * 4
