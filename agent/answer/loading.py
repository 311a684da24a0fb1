"""Opening the current model, and the pages that it came from, for questions."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from agent.answer.search import open_search
from agent.config import Config
from agent.runs.folders import Run
from agent.runs.models import in_use, require_current

if TYPE_CHECKING:
    from agent.answer.asking import Answerer
    from agent.model.inference import InferenceModel


def _load_current(config: Config, adapted: bool = True) -> tuple[Run, "InferenceModel"]:
    run = require_current(config.training.output_dir)
    from agent.model.inference import load_inference_model

    with in_use(run):
        adapter = run.adapter if adapted else None
        return run, load_inference_model(run.record(), adapter, config.training.device)


@contextmanager
def open_answerer(config: Config) -> Iterator["Answerer"]:
    run, inference = _load_current(config)
    from agent.answer.asking import Answerer

    trained_on = run.corpus
    # The model may have been trained on another machine.
    folder = trained_on if trained_on and trained_on.is_dir() else config.corpus.dir.resolve()
    with open_search(folder, config) as search:
        yield Answerer(inference, search)


def answers_to(questions: Sequence[str], config: Config, with_pages: bool) -> list[str]:
    if with_pages:
        with open_answerer(config) as answerer:
            return [answer.text for answer in answerer.ask_all(questions)]
    return _from_memory(questions, config)


def _from_memory(questions: Sequence[str], config: Config, adapted: bool = True) -> list[str]:
    inference = _load_current(config, adapted)[1]
    from agent.model.inference import recall

    return recall(inference, questions)


def before_and_after(questions: Sequence[str], config: Config) -> list[tuple[str, str, str]]:
    """Each question, with the base model's answer and the current model's, both from memory."""
    before = _from_memory(questions, config, adapted=False)
    return list(zip(questions, before, _from_memory(questions, config), strict=True))
