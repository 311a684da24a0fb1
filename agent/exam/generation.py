"""Exam questions made from the pages, in wordings that are never lessons."""

from collections import Counter
from collections.abc import Sequence
from random import Random

from agent.exam.questions import ExamQuestion
from agent.hashing import stable_fraction
from agent.lessons.sampler import LessonSampler, is_for_exam
from agent.words import contains, units


def generate_questions(
    sampler: LessonSampler, count: int, identities: Sequence[str]
) -> list[ExamQuestion]:
    """Questions that no night has trained on, spread over the pages."""
    passages, pages = sampler.passage_set.passages, sampler.passage_set.pages
    order = sorted(range(len(passages)), key=lambda at: stable_fraction(passages[at].text))
    taken: Counter[int] = Counter()
    turns: list[tuple[int, int, int]] = []
    for at in order:
        turns.append((taken[pages[at]], len(turns), at))
        taken[pages[at]] += 1
    questions: list[ExamQuestion] = []
    for _, _, at in sorted(turns)[: 8 * count]:
        if len(questions) < count and (pair := _exam_pair(sampler, at)):
            questions.append(ExamQuestion(pair[0], [pair[1]], identities[pages[at]]))
    return questions


def _exam_pair(sampler: LessonSampler, at: int) -> tuple[str, str] | None:
    for text, answer in sampler.written.get(at, ()):
        if is_for_exam(text):
            return text, answer
    passage = sampler.passage_set.passages[at]
    rng = Random(passage.text)
    for _ in range(64):
        text, cues, answer = sampler.templates.ask(passage, rng)
        fair = units(answer) and is_for_exam(text) and not contains(text, answer)
        if fair and not sampler.passage_set.points_elsewhere(cues, at):
            return text, answer
    return None
