"""Forgetting a page: finding all that holds it, and deleting that."""

import json
from collections.abc import Collection
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from agent.answer.search import index_file, open_search
from agent.config import Config
from agent.corpus.exclusions import exclude_page
from agent.corpus.listing import all_copies, list_files, live_identities
from agent.corpus.reading import read_file
from agent.corpus.sync_index import FILE_NAME, open_index
from agent.errors import InputError
from agent.runs.events import read_events
from agent.runs.exports import delete_exports
from agent.runs.finalize import abandon, recover
from agent.runs.folders import Run, list_runs
from agent.runs.models import delete_model, exports_lock, models_lock, stored_models
from agent.runs.question_cache import QuestionCache
from agent.runs.removed import mark_removed, trained_pages
from agent.sources.ids import parse_id
from agent.storage import locked, write_text
from agent.sync.mirror import Mirror


@dataclass(frozen=True)
class Traces:
    identity: str
    files: list[Path]
    runs: list[Run]
    """All that were given the page, whether or not they still have a model."""


def purge_removed_pages(
    folder: Path, config: Config, identities: Collection[str] | None = None
) -> None:
    """Drop what the caches hold of pages that are gone, and mark the models that hold them."""
    output = config.training.output_dir
    if not output.is_dir():
        return
    if identities is None:
        identities = live_identities(folder, config)
    mark_removed(output, folder, identities)
    with closing(QuestionCache(output, folder)) as written:
        written.keep("page", identities)
    if index_file(output, folder).exists():
        with open_search(folder, config):
            pass


def purge_all_corpora(config: Config, *more: Path | None) -> None:
    """`purge_removed_pages` for the configured folder, and each that a stored model came from."""
    models = stored_models(config.training.output_dir)
    for folder in {config.corpus.dir.resolve(), *(model.corpus for model in models), *more}:
        if folder and folder.is_dir():
            purge_removed_pages(folder, config)


def find_traces(page: str, config: Config) -> Traces:
    """`page` is a Notion id or URL, a file, or a title."""
    folder, output = config.corpus.dir.resolve(), config.training.output_dir
    copies = all_copies(folder, config)
    given = {run: trained_pages(run) for run in list_runs(output)}

    paths = {Path(page).resolve(), folder / page}
    identity = next((i for i, files in copies.items() if paths.intersection(files)), None)
    identity = identity or parse_id(page)
    if identity is None:
        identity = page if any(page in pages for pages in given.values()) else _titled(page, config)
    return Traces(identity, copies.get(identity, []), [r for r in given if identity in given[r]])


def _titled(title: str, config: Config) -> str:
    files = list_files(config.corpus.dir, config)
    found = [f for f in files if read_file(f, config).page.title.casefold() == title.casefold()]
    if len(found) == 1:
        return found[0].identity
    if found:
        listed = "".join(f"\n  {file.file}" for file in found[:20])
        raise InputError(f"{len(found)} pages have that title. Name one by its file:{listed}")
    raise InputError(
        f"No page in {config.corpus.dir} is called {title!r}. Give its title, file, id or URL."
    )


def forget(identity: str, config: Config) -> None:
    """The exclusion comes first, so that a crash leaves the page out, and a repeat finishes."""
    folder, output = config.corpus.dir.resolve(), config.training.output_dir
    with locked(output, "training"), locked(folder, "corpus"), exports_lock(output):
        recover(output)
        traces = find_traces(identity, config)
        exclude_page(folder, identity)
        if (folder / FILE_NAME).exists():
            with open_index(folder) as index:
                Mirror(folder, index).remove(identity)
        for file in traces.files:
            file.unlink(missing_ok=True)
        for run in traces.runs:
            if run.resumable():
                abandon(run, "it held a page that was forgotten")
            delete_exports(run)
            with models_lock(output):
                delete_model(run)
                for link in (output / "current", output / "previous"):
                    if link.is_symlink() and not link.exists():
                        link.unlink()
            _strike_title(run, identity)
        purge_all_corpora(config, *(run.corpus for run in traces.runs))
        for gone in {c for c in (run.corpus for run in traces.runs) if c and not c.is_dir()}:
            index_file(output, gone).unlink(missing_ok=True)
            purge_removed_pages(gone, config, identities=())


def _strike_title(run: Run, identity: str) -> None:
    """The exam names the pages that were learnt worst. This is the one edit of an events file."""
    events = read_events(run.events)
    for event in events:
        if event["type"] == "exam":
            event["worst_pages"] = [p for p in event["worst_pages"] if p["identity"] != identity]
    write_text(run.events, "".join(json.dumps(event) + "\n" for event in events))
