"""Questions with accepted answers, and whether an answer is right."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from agent.config import Config
from agent.errors import InputError
from agent.model.prompt import LONGEST_QUESTION
from agent.runs.asked import added_questions
from agent.sources.files import read_bytes
from agent.storage import decode
from agent.words import contains, units


@dataclass(frozen=True)
class ExamQuestion:
    question: str
    answers: Sequence[str]
    page: str = ""
    """The identity of the page that it was generated from."""

    def accepts(self, answer: str) -> bool:
        return any(contains(answer, accepted) for accepted in self.answers)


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


def read_questions(file: Path) -> list[ExamQuestion]:
    try:
        text = decode(read_bytes(file))
    except InputError as error:
        raise InputError(f"{file}: {error}") from None
    return parse_questions(text, file)


def owners_questions(config: Config) -> list[ExamQuestion]:
    """Those of `exam.questions`, and those that the owner added on the dashboard."""
    listed = read_questions(config.exam.questions) if config.exam.questions else []
    added = added_questions(config.training.output_dir)
    return listed + [ExamQuestion(text, [answer]) for text, answer in added]
