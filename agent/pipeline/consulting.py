"""Opening the current model, and the pages that it came from, for questions."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from agent.answer.search import open_search
from agent.config import Config
from agent.runs.folders import Run
from agent.runs.models import in_use, require_current
from agent.runs.removed import corpus_of

if TYPE_CHECKING:
    from agent.answer.asking import Oracle
    from agent.model.trained import Speaker


def _load_current(config: Config, adapted: bool = True) -> tuple[Run, "Speaker"]:
    run = require_current(config.training.output_dir)
    from agent.model.trained import load_speaker

    with in_use(run):
        adapter = run.adapter if adapted else None
        return run, load_speaker(run.load("run") or {}, adapter, config.training.device)


@contextmanager
def consult(config: Config) -> Iterator["Oracle"]:
    run, speaker = _load_current(config)
    from agent.answer.asking import Oracle

    trained_on = corpus_of(run)
    # The model may have been trained on another machine.
    folder = trained_on if trained_on and trained_on.is_dir() else config.corpus.dir.resolve()
    with open_search(folder, config) as search:
        yield Oracle(speaker, search)


def answers_to(questions: Sequence[str], config: Config, with_pages: bool) -> list[str]:
    if with_pages:
        with consult(config) as oracle:
            return [answer.text for answer in oracle.ask_all(questions)]
    return _from_memory(questions, config)


def _from_memory(questions: Sequence[str], config: Config, adapted: bool = True) -> list[str]:
    speaker = _load_current(config, adapted)[1]
    from agent.answer.recall import recall

    return recall(speaker, questions)


def before_and_after(questions: Sequence[str], config: Config) -> list[tuple[str, str, str]]:
    """Each question, with the base model's answer and the current model's, both from memory."""
    before = _from_memory(questions, config, adapted=False)
    return list(zip(questions, before, _from_memory(questions, config), strict=True))
