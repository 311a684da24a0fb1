"""What the trained model says from memory, and whether today's pages say the same."""

import re
from collections.abc import Sequence

from agent.config import Config
from agent.corpus.reading import read_file
from agent.lessons.passages import passages_of
from agent.runs.folders import Run
from agent.runs.models import corpus_folder, in_use, require_current
from agent.runs.removed import missing_pages, removed_pages
from agent.search import keywords
from agent.search.index import IndexedSection, SearchIndex, open_index


def holds_removed_pages(run: Run, index: SearchIndex) -> bool:
    """A renamed file counts too, which errs on the safe side."""
    return bool(
        removed_pages(run) or (run.corpus == index.folder and missing_pages(run, index.files))
    )


def section_saying(said: str, index: SearchIndex, config: Config) -> IndexedSection | None:
    """A section with that very statement. A part of one may lack its "not", or its last digits."""
    for section in index.sections(keywords.ranked(index.db, said, 5)):
        if section.standing >= 0 and (file := index.files.get(section.identity)):
            passages = passages_of(read_file(file, config).page)
            if _plain(said) in {_plain(passage.text) for passage in passages}:
                return section
    return None


def _plain(statement: str) -> str:
    return re.sub(r"[.。!！]+$", "", " ".join(statement.casefold().split()))


def recall_all(questions: Sequence[str], config: Config, adapted: bool = True) -> list[str]:
    """The current model's answers, or without `adapted` its base model's."""
    run = require_current(config.training.output_dir)
    from agent.model.inference import load_inference_model, recall

    with in_use(run):
        adapter = run.adapter if adapted else None
        model = load_inference_model(run.record(), adapter, config.training.device)
    return recall(model, questions)


def fit_to_show(answers: Sequence[str], config: Config) -> list[str]:
    """From a model that knows a removed page, only what a remaining page says too."""
    with open_index(corpus_folder(config), config) as index:
        index.update()
        if not holds_removed_pages(require_current(config.training.output_dir), index):
            return list(answers)
        return [said if section_saying(said, index, config) else "" for said in answers]


def before_and_after(questions: Sequence[str], config: Config) -> list[tuple[str, str, str]]:
    """Each question, with the base model's answer and the current model's."""
    before = recall_all(questions, config, adapted=False)
    return list(zip(questions, before, recall_all(questions, config), strict=True))
