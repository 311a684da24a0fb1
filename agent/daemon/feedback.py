"""What the dashboard does with the questions that the pages did not answer."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from agent.daemon.settings import Settings
from agent.errors import AgentError
from agent.model.prompt import checked_question
from agent.runs import asked
from agent.runs.models import corpus_folder

_LONGEST_TEXT = 4000


@dataclass
class Feedback:
    settings: Settings

    @property
    def _output(self) -> Path:
        return self.settings.config.training.output_dir

    def mark_wrong(self, question: str, answer: str, pages: Sequence[str], note: str) -> None:
        config = self.settings.config
        if not config.answer.keep_days:
            raise AgentError("Nothing is stored, since answer.keep_days is 0. Tell the owner.")
        question, answer = checked_question(question), answer[:_LONGEST_TEXT]
        asked.record_question(self._output, corpus_folder(config), question, answer, pages, note)

    def questions(self) -> list[dict[str, Any]]:
        self.expire()
        return asked.stored_questions(self._output)

    def add_to_exam(self, id: int, answer: str) -> None:
        asked.add_to_exam(self._output, id, answer)

    def delete(self, id: int) -> None:
        asked.delete_question(self._output, id)

    def expire(self) -> None:
        with suppress(AgentError):  # The owner's list reports a damaged file.
            asked.expire_questions(self._output, self.settings.config.answer.keep_days)
