"""Questions with accepted answers, and whether an answer is right."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from agent.errors import InputError
from agent.study.prompt import LONGEST_QUESTION
from agent.study.words import units


@dataclass(frozen=True)
class ExamQuestion:
    question: str
    answers: Sequence[str]
    page: str = ""
    """The identity of the page that it was generated from."""

    def accepts(self, answer: str) -> bool:
        return any(contains(answer, accepted) for accepted in self.answers)


def contains(text: str, part: str) -> bool:
    """Whether `part` is in `text` as whole words, so that 12 is in neither 120 nor 12.5."""
    wanted = " ".join(units(part))
    return bool(wanted) and f" {wanted} " in f" {' '.join(units(text))} "


def parse_questions(text: str, file: Path) -> list[ExamQuestion]:
    questions = []
    for number, line in enumerate(text.split("\n"), 1):
        if not line.strip():
            continue
        try:
            record = json.loads(line, parse_int=str, parse_float=str)
        except ValueError:
            record = None
        match record:
            case {"question": str(question), "answers": [_, *_] as answers} if 0 < len(
                question.strip()
            ) <= LONGEST_QUESTION and all(
                isinstance(answer, str) and units(answer) for answer in answers
            ):
                questions.append(ExamQuestion(question, answers))
            case _:
                raise InputError(
                    f"{file}, line {number}: each line must be one JSON object like "
                    '{"question": "Who leads it?", "answers": ["Ada"]}, with a question of at '
                    f"most {LONGEST_QUESTION:,} characters, and a word or number in each answer."
                )
    if not questions:
        raise InputError(f"{file} holds no question. Add one JSON object a line.")
    return questions
