"""What follows when pages leave the corpus, by whatever route."""

from collections.abc import Callable, Collection
from contextlib import closing
from functools import cache
from pathlib import Path

from agent.config import Config
from agent.corpus.listing import list_files, live_identities
from agent.corpus.reading import read_file
from agent.errors import InputError
from agent.runs.asked import keep_questions
from agent.runs.folders import Run, list_runs
from agent.runs.question_cache import QuestionCache
from agent.runs.removed import mark_removed, missing_pages, not_renamed, removed_pages
from agent.search.index import delete_index, purge_index


def purge_removed_pages(
    folder: Path, config: Config, identities: Collection[str] | None = None
) -> None:
    """Drop what the caches hold of pages that are gone, and mark the models that hold them."""
    output = config.training.output_dir
    if not output.is_dir():
        return
    if identities is None:
        identities = live_identities(folder, config)
    mark_removed(output, folder, identities, _fingerprinter(folder, config))
    keep_questions(output, folder, identities)
    with closing(QuestionCache(output, folder)) as written:
        written.keep("page", identities)
    if folder.is_dir():
        purge_index(folder, config)
    else:
        delete_index(output, folder)


def corpus_folders(config: Config) -> list[Path]:
    """The configured folder, and then each other that a run was given."""
    given = (run.corpus for run in list_runs(config.training.output_dir))
    return list(dict.fromkeys([config.corpus.dir.resolve(), *filter(None, given)]))


def is_readable(folder: Path, config: Config) -> bool:
    """A missing folder may only be unmounted, unless it is a part of the corpus that is there."""
    home = config.corpus.dir.resolve()
    return folder.is_dir() or (home.is_dir() and folder.is_relative_to(home))


def purge_all_corpora(config: Config) -> None:
    for folder in corpus_folders(config):
        if is_readable(folder, config):
            purge_removed_pages(folder, config, None if folder.is_dir() else ())


def removed_today(runs: list[Run], config: Config) -> dict[Run, int]:
    """How many of each run's pages are gone now."""
    counts = {run: removed_pages(run) for run in runs}
    for folder in {run.corpus for run in runs}:
        if folder and is_readable(folder, config):
            live = live_identities(folder, config) if folder.is_dir() else set()
            fingerprint_of = _fingerprinter(folder, config)
            for run in (run for run in runs if run.corpus == folder):
                counts[run] = len(not_renamed(run, missing_pages(run, live), live, fingerprint_of))
    return counts


def _fingerprinter(folder: Path, config: Config) -> Callable[[str], str]:
    """Reads a file only when asked: that is, when another has gone and this one is new."""
    files = cache(lambda: {file.identity: file for file in list_files(folder, config)})

    @cache
    def fingerprint_of(identity: str) -> str:
        try:
            return read_file(files()[identity], config).fingerprint
        except (InputError, KeyError):
            return ""

    return fingerprint_of
