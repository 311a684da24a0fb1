"""The two ways into a run: `train` on a folder, and `run_night`."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from agent.config import Config
from agent.errors import DeadEndError, InputError
from agent.pipeline.journal import Journal
from agent.pipeline.launching import as_leader
from agent.pipeline.limits import Limits
from agent.pipeline.result import TrainResult, result_of
from agent.pipeline.sitting import sit
from agent.pipeline.stages import begin, read_pages, resume_run, sync_stage
from agent.runs.closing import last_resumable, recover
from agent.runs.events import Event, Listener, last_event
from agent.runs.folders import new_run
from agent.runs.models import current_model
from agent.runs.removed import corpus_of, removed_pages
from agent.storage import locked

if TYPE_CHECKING:
    from agent.training.crew import Crew


def train_folder(
    folder: Path,
    config: Config,
    listeners: Sequence[Listener] = (),
    resume: bool = False,
    promote: bool = False,
) -> TrainResult:
    return as_leader(config, partial(_train_folder, folder.resolve(), listeners, resume, promote))


def run_night(
    config: Config, listeners: Sequence[Listener] = (), until: float | None = None
) -> TrainResult:
    """Sync, then go on with an unfinished run, or train if anything changed."""
    return as_leader(config, partial(_run_night, listeners, until))


def _train_folder(
    folder: Path,
    listeners: Sequence[Listener],
    resume: bool,
    promote: bool,
    config: Config,
    crew: "Crew | None",
) -> TrainResult:
    output, limits = config.training.output_dir, Limits(config.training)
    with locked(output, "training"):
        recovered, unfinished = recover(output), last_resumable(output, folder)
        if resume and unfinished:
            run, corpus = unfinished, None
            with suppress(InputError):  # The snapshot is enough to go on from.
                read_pages(folder, config)
        elif resume and recovered and corpus_of(recovered) == folder:
            return result_of(recovered, last_event(recovered.events) or {})
        elif resume:
            raise InputError(f"No unfinished run of {folder} is in {output}. Leave out --resume.")
        else:
            corpus = read_pages(folder, config)
            run = new_run(output)

        def work(journal: Journal) -> Event:
            current = current_model(output)
            replaces = promote or current is None or corpus_of(current) == folder
            if corpus is None:
                return resume_run(journal, config, limits, crew, promote)
            return begin(journal, folder, corpus, config, limits, crew, replaces)

        return sit(run, config, limits, listeners, work)


def _run_night(
    listeners: Sequence[Listener], until: float | None, config: Config, crew: "Crew | None"
) -> TrainResult:
    folder, output = config.corpus.dir.resolve(), config.training.output_dir
    limits = Limits(config.training, until)
    with locked(output, "training"):
        recover(output)
        unfinished = last_resumable(output, folder)

        def work(journal: Journal) -> Event:
            sync_stage(journal, config, limits)
            journal.stage("reading")
            corpus = read_pages(folder, config)
            if journal.run == unfinished:
                if removed_pages(unfinished):
                    raise DeadEndError("Abandoned: a page in its snapshot has since been removed.")
                return resume_run(journal, config, limits, crew, promote=True)
            return begin(journal, folder, corpus, config, limits, crew, True, skip_unchanged=True)

        result = sit(unfinished or new_run(output), config, limits, listeners, work)
        if unfinished and result.status == "failed" and removed_pages(unfinished):
            result = sit(new_run(output), config, limits, listeners, work)
        return result
