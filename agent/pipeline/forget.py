"""Forgetting: deleting all that holds a page, in steps that can be repeated after a kill."""

import re
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from agent.config import Config
from agent.corpus.exclusions import exclude_page
from agent.corpus.listing import remember_exclusions
from agent.pipeline.privacy import journal_file
from agent.pipeline.purge import (
    corpus_folders,
    purge_all_corpora,
    purge_removed_pages,
    removed_today,
)
from agent.pipeline.traces import Traces, find_traces
from agent.runs.asked import forget_questions
from agent.runs.exports import delete_exports
from agent.runs.finalize import abandon, recover
from agent.runs.folders import Run, list_runs
from agent.runs.models import delete_model, exports_lock, models_lock
from agent.runs.question_cache import QuestionCache
from agent.runs.removed import holds_text, is_path, strike_names
from agent.runs.sync_record import drop_notes
from agent.sources.tree import name_and_id
from agent.storage import locked, remove_leftovers, write_text
from agent.sync.retitle import strike_title


def forget(page: str, config: Config) -> None:
    """What is to go is written down first, as the page's file is needed to find it."""
    with _alone(config), locked(config.corpus.dir, "corpus", wait=60):
        _finish(config)
        if traces := find_traces(page, config):
            write_text(journal_file(config), traces.model_dump_json())
            _finish(config)


def finish_forgetting(config: Config) -> None:
    """Complete a `forget` that was killed, if there is one."""
    if journal_file(config).exists():
        with _alone(config), locked(config.corpus.dir, "corpus", wait=60):
            _finish(config)


def runs_with_removed_pages(config: Config) -> list[Run]:
    runs = [run for run in list_runs(config.training.output_dir) if holds_text(run)]
    return [run for run, count in removed_today(runs, config).items() if count]


def delete_models_with_removed_pages(config: Config) -> list[str]:
    """Delete their adapters, exports, snapshots and checkpoints. Gives the runs' ids."""
    with _alone(config):
        runs = runs_with_removed_pages(config)
        for run in runs:
            _delete_stored(run, "it held a page that was removed")
        purge_all_corpora(config)
        drop_notes(config.training.output_dir)
    return [run.id for run in runs]


@contextmanager
def _alone(config: Config) -> Iterator[None]:
    output = config.training.output_dir
    with locked(output, "training"), exports_lock(output):
        recover(output)
        yield


def _delete_stored(run: Run, why: str) -> None:
    if run.resumable():
        abandon(run, why)
    delete_exports(run)
    with models_lock(run.output):
        delete_model(run)
        for link in (run.output / "current", run.output / "previous"):
            if link.is_symlink() and not link.exists():
                link.unlink()


def _finish(config: Config) -> None:
    """The exclusion comes first and then the models, so that a later failure does least harm."""
    journal, output = journal_file(config), config.training.output_dir
    remove_leftovers(journal)
    if not journal.exists():
        return
    traces = Traces.model_validate_json(journal.read_bytes())
    for identity in traces.identities:
        exclude_page(config.corpus.dir, identity, traces.aliases)
    runs = [run for run in list_runs(output) if run.id in traces.runs]
    for run in runs:
        _delete_stored(run, "it held a page that was forgotten")
    _delete_files(traces, config)
    _strike_names(traces, config)
    purge_all_corpora(config)
    for folder in {run.corpus for run in runs}:
        if folder and not folder.is_dir():
            purge_removed_pages(folder, config, identities=())
    journal.unlink()


def _delete_files(traces: Traces, config: Config) -> None:
    corpus = config.corpus.dir.resolve()
    remember_exclusions(config)  # The page's children are about to move.
    for identity in traces.identities:
        strike_title(corpus, identity)
    for file in traces.files:
        remove_leftovers(corpus / file)
        (corpus / file).unlink(missing_ok=True)
    for old, new in traces.folders.items():
        with suppress(FileNotFoundError):
            (corpus / old).rename(corpus / new)


def _strike_names(traces: Traces, config: Config) -> None:
    output = config.training.output_dir
    drop_notes(output)
    for identity in traces.identities:
        forget_questions(output, identity, traces.title, traces.text)
    paths = filter(is_path, traces.identities)
    if not (names := {traces.title, *(name_and_id(path)[0] for path in paths)} - {""}):
        return
    either = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
    pattern = re.compile(rf"(?<![a-z])(?:{either})(?![a-z])", re.I)
    for run in list_runs(output):
        strike_names(run, pattern)
    for folder in corpus_folders(config):
        with closing(QuestionCache(output, folder)) as written:
            written.drop_mentions(pattern)
    for log in (output / "daemon").glob("runs.log*"):
        _drop_lines(log, pattern)


def _drop_lines(log: Path, pattern: re.Pattern[str]) -> None:
    """In place, as the daemon may have the file open."""
    with log.open("r+", encoding="utf-8", errors="replace") as file:
        kept = [line for line in file if not pattern.search(line)]
        file.seek(0)
        file.writelines(kept)
        file.truncate()
