"""What a run is fed: native pages, lessons and replay, in their shares."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from random import Random
from typing import Any

import numpy as np

from agent.lessons.passage_set import PassageSet
from agent.lessons.replay import replay_documents
from agent.lessons.sampler import Lesson, LessonSampler, Written, plain
from agent.lessons.setup import TrainingSetup
from agent.lessons.templates import QuestionTemplates
from agent.lessons.thesaurus import Thesaurus
from agent.model.prompt import prompt
from agent.model.tokenizer import Tokenizer
from agent.runs import cache
from agent.runs.event_log import EventLog
from agent.training.dataloader import Source, rotating, rotation
from agent.training.documents import Document

OPENING_TOKENS = 8
OPENING_SHARE = 0.5


def lesson_document(lesson: Lesson, tokenizer: Tokenizer, limit: int, opening: bool) -> Document:
    """With `opening`, only the answer's first tokens, which pick the passage."""
    asked = tokenizer.prompt(prompt(lesson.question))[-(limit // 2) :]
    answer = np.append(tokenizer.text(f" {lesson.answer}"), np.int32(tokenizer.end))
    if opening:
        answer = answer[:OPENING_TOKENS]
    return Document(np.concatenate([asked, answer])[:limit], first_target=len(asked))


def lesson_stream(sampler: LessonSampler, setup: TrainingSetup, start: int) -> Iterator[Document]:
    passage_set, seed = sampler.passage_set, setup.config.training.seed
    for place, at in enumerate(
        rotation(passage_set.weights, passage_set.pages, seed, start), start
    ):
        rng = Random(f"{seed} {place}")
        # A passage with no question of its own gives its place to another, so that places, and
        # with them a resume, do not depend on what came before.
        for _ in range(20):
            if lesson := sampler.lesson(at, rng):
                opening = not passage_set.passages[at].field and rng.random() < OPENING_SHARE
                yield lesson_document(lesson, setup.tokenizer, setup.longest, opening)
                break
            at = rng.randrange(len(passage_set.passages))
        else:
            yield rng.choice(setup.documents)


def make_sampler(
    passage_set: PassageSet, written: Mapping[int, Written], model: Any, setup: TrainingSetup
) -> LessonSampler:
    thesaurus = Thesaurus(model, setup.tokenizer)
    common = [word for word in thesaurus.words[:3000] if word.isascii() and len(word) > 3]
    reserved = set(map(plain, setup.reserved))
    return LessonSampler(
        passage_set, QuestionTemplates(thesaurus.related, common), written, reserved
    )


def study_sources(
    log: EventLog, setup: TrainingSetup, sampler: LessonSampler, model: Any
) -> dict[str, Source]:
    shares, settings = setup.shares, setup.config.training
    wanted = shares["replay"] * setup.plan.expected_tokens
    replay = replay_documents(model, setup.tokenizer, wanted, cache.replay(log.run), log.progress)
    replay = [replace(document, tokens=document.tokens[: setup.longest]) for document in replay]
    sources: dict[str, Callable[[int], Iterator[Document]]] = {
        "native": setup.native(sampler.passage_set.page_weights),
        "lessons": partial(lesson_stream, sampler, setup),
        "replay": rotating(replay, np.ones(len(replay)), np.zeros(len(replay)), settings.seed),
    }
    if not sampler.passage_set.passages:
        del sources["lessons"]
    return {name: Source(shares[name], documents) for name, documents in sources.items()}
