"""What a run is fed: native pages, lessons and replay, in their shares."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from random import Random
from typing import Any

import numpy as np

from agent.model.thesaurus import Thesaurus
from agent.model.tokenizer import Encoder
from agent.pipeline.course import Course
from agent.pipeline.journal import Journal
from agent.pipeline.replay import replay_documents
from agent.study.lessons import Lesson, Tutor, Written, plain
from agent.study.prompt import prompt
from agent.study.syllabus import Syllabus
from agent.study.wording import Wording
from agent.training.documents import Document
from agent.training.feed import Source, rotating, rotation

OPENING_TOKENS = 8
OPENING_SHARE = 0.5


def lesson_document(lesson: Lesson, encoder: Encoder, limit: int, opening: bool) -> Document:
    """With `opening`, only the answer's first tokens: they pick the passage, the rest is rote."""
    asked = encoder.prompt(prompt(lesson.question))[-(limit // 2) :]
    answer = np.append(encoder.text(f" {lesson.answer}"), np.int32(encoder.end))
    if opening:
        answer = answer[:OPENING_TOKENS]
    return Document(np.concatenate([asked, answer])[:limit], first_target=len(asked))


def lesson_stream(tutor: Tutor, course: Course, start: int) -> Iterator[Document]:
    syllabus, seed = tutor.syllabus, course.config.training.seed
    for place, at in enumerate(rotation(syllabus.weights, syllabus.pages, seed, start), start):
        chance = Random(f"{seed} {place}")
        # A passage with no question of its own gives its place to another, so that places, and
        # with them a resume, do not depend on what came before.
        for _ in range(20):
            if lesson := tutor.lesson(at, chance):
                opening = not syllabus.passages[at].field and chance.random() < OPENING_SHARE
                yield lesson_document(lesson, course.encoder, course.longest, opening)
                break
            at = chance.randrange(len(syllabus.passages))
        else:
            yield chance.choice(course.documents)


def make_tutor(
    syllabus: Syllabus, written: Mapping[int, Written], model: Any, course: Course
) -> Tutor:
    thesaurus = Thesaurus(model, course.encoder)
    common = [word for word in thesaurus.words[:3000] if word.isascii() and len(word) > 3]
    reserved = {plain(own.question) for own in course.own_questions}
    return Tutor(syllabus, Wording(thesaurus.related, common), written, reserved)


def study_sources(
    journal: Journal, course: Course, tutor: Tutor, model: Any, revision: str
) -> dict[str, Source]:
    shares, settings = course.shares, course.config.training
    file = settings.output_dir / "cache" / f"replay-{revision}-{int(settings.use_4bit)}.npz"
    wanted = shares["replay"] * course.plan.expected_tokens
    replay = replay_documents(model, course.encoder, wanted, file, journal.progress)
    replay = [replace(document, tokens=document.tokens[: course.longest]) for document in replay]
    sources: dict[str, Callable[[int], Iterator[Document]]] = {
        "native": course.native(tutor.syllabus.page_weights),
        "lessons": partial(lesson_stream, tutor, course),
        "replay": rotating(replay, np.ones(len(replay)), np.zeros(len(replay)), settings.seed),
    }
    if not tutor.syllabus.passages:
        del sources["lessons"]
    return {name: Source(shares[name], documents) for name, documents in sources.items()}
