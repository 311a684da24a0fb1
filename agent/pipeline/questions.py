"""Reading a user's file of questions."""

from pathlib import Path

from agent.errors import InputError
from agent.sources.files import read_bytes
from agent.storage import decode
from agent.study.scoring import ExamQuestion, parse_questions


def read_questions(file: Path) -> list[ExamQuestion]:
    try:
        text = decode(read_bytes(file))
    except InputError as error:
        raise InputError(f"{file}: {error}") from None
    return parse_questions(text, file)
