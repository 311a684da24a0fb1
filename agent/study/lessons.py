"""Lessons and exam questions. A hash of its wording makes a question one or the other for good."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from random import Random
from typing import NamedTuple

from agent.study.chance import stable_fraction
from agent.study.scoring import ExamQuestion, contains
from agent.study.syllabus import Syllabus
from agent.study.wording import Question, Wording
from agent.study.words import units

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
class Tutor:
    syllabus: Syllabus
    wording: Wording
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

    def _by_rule(self, at: int, chance: Random) -> Question | None:
        question = self.wording.ask(self.syllabus.passages[at], chance)
        return None if self.syllabus.points_elsewhere(question.cues, at) else question

    def lesson(self, at: int, chance: Random) -> Lesson | None:
        """A lesson on a passage; None if no question was found that it alone answers."""
        for _ in range(6):
            if (written := self._written.get(at)) and chance.random() < WRITTEN_SHARE:
                text = self.wording.vary(chance.choice(written), chance)
            elif question := self._by_rule(at, chance):
                text = question.text
            else:
                continue
            if self._may_teach(text):
                return Lesson(text, self.syllabus.passages[at].text)
        return None

    def exam(self, count: int, identities: Sequence[str]) -> list[ExamQuestion]:
        """Questions that no night has trained on, spread over the pages."""
        passages, pages = self.syllabus.passages, self.syllabus.pages
        order = sorted(range(len(passages)), key=lambda at: stable_fraction(passages[at].text))
        taken: Counter[int] = Counter()
        turns: list[tuple[int, int, int]] = []
        for at in order:
            turns.append((taken[pages[at]], len(turns), at))
            taken[pages[at]] += 1
        questions: list[ExamQuestion] = []
        for _, _, at in sorted(turns)[: 8 * count]:
            if len(questions) < count and (pair := self._exam_pair(at)):
                questions.append(ExamQuestion(pair[0], [pair[1]], identities[pages[at]]))
        return questions

    def _exam_pair(self, at: int) -> tuple[str, str] | None:
        for text, answer in self.written.get(at, ()):
            if is_for_exam(text):
                return text, answer
        passage = self.syllabus.passages[at]
        chance = Random(passage.text)
        for _ in range(64):
            text, cues, answer = self.wording.ask(passage, chance)
            fair = units(answer) and is_for_exam(text) and not contains(text, answer)
            if fair and not self.syllabus.points_elsewhere(cues, at):
                return text, answer
        return None
