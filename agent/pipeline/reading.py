"""Reading the pages for a run, and fixing them in its snapshot."""

from collections.abc import Sequence
from pathlib import Path

from agent.config import Config
from agent.corpus.reading import Corpus, CorpusPage, read_corpus
from agent.errors import InputError
from agent.model.files import locate, revision_of
from agent.pipeline.page_changes import count_changes
from agent.pipeline.purge import purge_removed_pages
from agent.runs.event_log import EventLog
from agent.runs.finalize import abandon, last_resumable
from agent.runs.folders import Run
from agent.runs.record import RunRecord
from agent.runs.removed import record_fingerprints, removed_pages, trained_pages
from agent.runs.snapshot import (
    StoredPage,
    fingerprint_of,
    restore_settings,
    settings_of,
    take_snapshot,
)
from agent.storage import portable

HIGH_QUALITY_WEIGHT = 2


def read_trainable(folder: Path, config: Config) -> Corpus:
    corpus = read_corpus(folder, config)
    corpus.pages[:] = [page for page in corpus.pages if page.weight > 0]
    if not corpus.pages:
        raise InputError("corpus.weights gives every page the weight 0. Raise one of them.")
    return corpus


def read_pages(folder: Path, config: Config) -> Corpus:
    """Read the corpus, and purge the pages that it has lost from what is stored."""
    corpus = read_trainable(folder, config)
    purge_removed_pages(folder, config, {page.identity for page in corpus.pages})
    return corpus


def weighted(pages: Sequence[CorpusPage]) -> list[StoredPage]:
    return [
        StoredPage(
            p.identity, p.text, p.weight * (HIGH_QUALITY_WEIGHT if p.page.high_quality else 1)
        )
        for p in pages
    ]


def report_changes(log: EventLog, corpus: Corpus, previous: Run | None) -> None:
    for note in corpus.notes:  # Not stored: they name pages, which may be forgotten later.
        log.notify({"type": "note", "message": note})
    before = trained_pages(previous) if previous else {}
    now = {page.identity: page.digest for page in corpus.pages}
    log.emit("corpus", pages=len(now), **count_changes(before, now))


def make_record(
    log: EventLog, folder: Path, corpus: Corpus, config: Config, promote: bool, seconds: float
) -> RunRecord:
    name, settings = config.training.model_name, settings_of(config)
    revision = revision_of(name, locate(name, progress=log.progress))
    contents = [(page.identity, page.digest, page.weight) for page in corpus.pages]
    return RunRecord(
        corpus=portable(folder, config.training.output_dir),
        settings=settings,
        revision=revision,
        fingerprint=fingerprint_of(contents, settings, revision),
        promote=promote,
        seconds=min(seconds, 1e9),  # JSON has no infinity.
    )


def abandon_unfinished(log: EventLog, folder: Path) -> None:
    while unfinished := last_resumable(log.run.output, folder):
        abandon(unfinished, f"run {log.run.id} took its place")
        log.note(f"Starting afresh, in place of the unfinished run {unfinished.id}.")


def snapshot_pages(run: Run, record: RunRecord, corpus: Corpus) -> None:
    """Move the pages from memory into the run's snapshot, which training reads."""
    digests = {page.identity: page.digest for page in corpus.pages}
    record_fingerprints(run, {page.identity: page.fingerprint for page in corpus.pages})
    take_snapshot(run, record, digests, weighted(corpus.pages))
    corpus.pages.clear()


def resumed_config(log: EventLog, config: Config) -> Config:
    config, ignored = restore_settings(log.run, config)
    if ignored:
        log.note(f"A resumed run keeps its settings. Ignored: {', '.join(ignored)}.")
    if gone := removed_pages(log.run):
        log.note(f"This run's snapshot holds {gone} page(s) that have since been removed.")
    return config
