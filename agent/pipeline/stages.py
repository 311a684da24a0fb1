"""The stages of a run, in order: sync, read, snapshot, learn, examine."""

from pathlib import Path
from typing import TYPE_CHECKING

from agent.config import Config
from agent.corpus.reading import Corpus
from agent.errors import AgentError
from agent.model.files import locate, revision_of
from agent.pipeline.forgetting import follow_corpus
from agent.pipeline.journal import Journal
from agent.pipeline.limits import Limits
from agent.pipeline.snapshot import fingerprint, read_trainable, restore_settings, take_snapshot
from agent.runs.closing import abandon, last_completed, last_resumable
from agent.runs.events import Event
from agent.runs.folders import Run
from agent.runs.removed import removed_pages, trained_pages

if TYPE_CHECKING:
    from agent.training.crew import Crew


def read_pages(folder: Path, config: Config) -> Corpus:
    """Read the corpus, and have what is stored follow the pages that it has lost."""
    corpus = read_trainable(folder, config)
    follow_corpus(folder, config, {page.identity for page in corpus.pages})
    return corpus


def sync_stage(journal: Journal, config: Config, limits: Limits) -> None:
    if not config.secret("NOTION_TOKEN"):
        journal.note("NOTION_TOKEN is not set, so nothing was synced.")
        return
    from agent.corpus.sync import sync

    journal.stage("sync")
    counts = dict.fromkeys(("added", "changed", "removed", "unchanged", "failed"), 0)
    try:
        with limits.deferring():
            report = sync(config, progress=journal.progress, should_stop=limits.reached)
    except AgentError as error:
        journal.emit("synced", **counts, error=str(error))
    else:
        journal.emit("synced", **{name: getattr(report, name) for name in counts}, error=None)
    limits.check()


def begin(
    journal: Journal,
    folder: Path,
    corpus: Corpus,
    config: Config,
    limits: Limits,
    crew: "Crew | None",
    promote: bool,
    skip_unchanged: bool = False,
) -> Event:
    output, name = config.training.output_dir, config.training.model_name
    for note in corpus.notes:  # Not stored: they name pages, which may be forgotten later.
        journal.tell({"type": "note", "message": note})
    previous = last_completed(output, folder)
    _report_changes(journal, corpus, previous)
    journal.stage("loading")
    revision = revision_of(name, locate(name))
    mark = fingerprint(corpus.pages, config, revision)
    if skip_unchanged and previous and _settles(previous, mark, limits):
        return {"status": "unchanged", "message": f"Nothing has changed since run {previous.id}."}
    while unfinished := last_resumable(output, folder):
        abandon(unfinished, f"run {journal.run.id} took its place")
        journal.note(f"Starting afresh, in place of the unfinished run {unfinished.id}.")
    seconds = min(limits.seconds_left(), 1e9)  # JSON has no infinity.
    record = {"revision": revision, "fingerprint": mark, "promote": promote, "seconds": seconds}
    take_snapshot(journal.run, folder, corpus.pages, config, **record)
    corpus.pages.clear()  # Training reads the snapshot.
    return _learn(journal, config, limits, crew, promote)


def _settles(previous: Run, mark: str, limits: Limits) -> bool:
    """Whether there is nothing to gain by training again. Twice the time helps a cut run."""
    record, plan = previous.load("run") or {}, previous.load("plan") or {}
    cut = plan["expected_tokens"] < 0.9 * (plan["total_steps"] - 1) * plan["step_tokens"]
    return record["fingerprint"] == mark and not (
        cut and limits.seconds_left() > 2 * record["seconds"]
    )


def resume_run(
    journal: Journal, config: Config, limits: Limits, crew: "Crew | None", promote: bool
) -> Event:
    config, ignored = restore_settings(journal.run, config)
    if ignored:
        journal.note(f"A resumed run keeps its settings. Ignored: {', '.join(ignored)}.")
    if gone := removed_pages(journal.run):
        journal.note(f"This run's snapshot holds {gone} page(s) that have since been removed.")
    journal.stage("loading")
    return _learn(
        journal, config, limits, crew, promote or (journal.run.load("run") or {})["promote"]
    )


def _learn(
    journal: Journal, config: Config, limits: Limits, crew: "Crew | None", promote: bool
) -> Event:
    # Imported late, so that a night with nothing to do never loads torch.
    from agent.pipeline.exam import examine
    from agent.pipeline.learning import learn

    learn(journal, config, limits, crew)
    if config.exam.enabled and (reason := examine(journal, config)):
        return {"status": "rejected", "message": f"{reason} The current model is unchanged."}
    if promote:
        return {"status": "promoted", "message": f"Run {journal.run.id} is the current model."}
    return {
        "status": "kept",
        "message": "The current model came from another folder, so it stays. "
        f"`use {journal.run.id}` makes this one current; so does --promote next time.",
    }


def _report_changes(journal: Journal, corpus: Corpus, previous: Run | None) -> None:
    before = trained_pages(previous) if previous else {}
    now = {page.identity: page.digest for page in corpus.pages}
    journal.emit(
        "corpus",
        pages=len(now),
        added=len(now.keys() - before.keys()),
        changed=sum(before.get(identity, digest) != digest for identity, digest in now.items()),
        removed=len(before.keys() - now.keys()),
    )
