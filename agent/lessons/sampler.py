"""Sampling lessons. A hash of its wording makes a question a lesson or an exam's for good."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from random import Random
from typing import NamedTuple

from agent.hashing import stable_fraction
from agent.lessons.passage_set import PassageSet
from agent.lessons.templates import Question, QuestionTemplates
from agent.words import units

EXAM_SHARE = 1 / 16
WRITTEN_SHARE = 0.5
Written = Sequence[tuple[str, str]]
"""A writer's questions on one passage, each with the words that answer it."""


class Lesson(NamedTuple):
    question: str
    answer: str


def plain(question: str) -> str:
    return " ".join(units(question))


def is_for_exam(question: str) -> bool:
    return stable_fraction(plain(question)) < EXAM_SHARE


@dataclass
class LessonSampler:
    passage_set: PassageSet
    templates: QuestionTemplates
    written: Mapping[int, Written]
    """By the passage's index."""
    reserved: Collection[str] = ()
    """The user's own exam questions, as `plain` gives them."""

    def __post_init__(self) -> None:
        asked = Counter(q for pairs in self.written.values() for q in {plain(q) for q, _ in pairs})
        self._written = {
            at: [q for q, _ in pairs if asked[plain(q)] == 1 and self._may_teach(q)]
            for at, pairs in self.written.items()
        }

    def _may_teach(self, question: str) -> bool:
        return not is_for_exam(question) and plain(question) not in self.reserved

    def _by_rule(self, at: int, rng: Random) -> Question | None:
        question = self.templates.ask(self.passage_set.passages[at], rng)
        return None if self.passage_set.points_elsewhere(question.cues, at) else question

    def lesson(self, at: int, rng: Random) -> Lesson | None:
        """A lesson on a passage; None if no question was found that it alone answers."""
        for _ in range(6):
            if (written := self._written.get(at)) and rng.random() < WRITTEN_SHARE:
                text = self.templates.vary(rng.choice(written), rng)
            elif question := self._by_rule(at, rng):
                text = question.text
            else:
                continue
            if self._may_teach(text):
                return Lesson(text, self.passage_set.passages[at].text)
        return None
