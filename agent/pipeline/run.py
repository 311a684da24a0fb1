"""A night, for `train` and `run` alike: sync, read, train, examine, promote, export."""

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from agent.config import Config
from agent.errors import AgentError, DeadEndError, InputError
from agent.export.current import export_current, export_is_stale
from agent.pipeline.attempt import attempt, explain_failure
from agent.pipeline.choosing import is_unchanged, run_to_continue
from agent.pipeline.launcher import launcher_group, with_launcher_settings
from agent.pipeline.page_changes import mark_read
from agent.pipeline.reading import (
    abandon_unfinished,
    make_record,
    read_pages,
    report_changes,
    resumed_config,
    snapshot_pages,
)
from agent.pipeline.result import TrainResult, result_of
from agent.pipeline.syncing import nightly_sync
from agent.runs.event_log import EventLog
from agent.runs.events import Event, Listener, last_event
from agent.runs.finalize import apply_verdict, finish, last_completed, last_resumable, recover
from agent.runs.folders import Run, new_run
from agent.runs.models import current_model, prune_models
from agent.runs.removed import removed_pages
from agent.runs.stopping import StopConditions
from agent.storage import locked

if TYPE_CHECKING:
    from agent.training.distributed.group import ProcessGroup


@dataclass(frozen=True)
class RunOptions:
    folder: Path
    nightly: bool = False
    """Sync first, go on with an unfinished run, and train only if anything changed."""
    resume: bool = False
    fresh: bool = False
    """Train from the base model, even if a run is unfinished or nothing has changed."""
    promote: bool = False
    """Replace a current model that came from another folder too."""
    until: float | None = None

    @property
    def continuing(self) -> bool:
        return self.nightly and not self.fresh


def run_pipeline(
    config: Config, options: RunOptions, listeners: Sequence[Listener] = ()
) -> TrainResult:
    """Take the training lock, choose the run, and take it through its stages."""
    config, folder = with_launcher_settings(config), options.folder.resolve()
    output, stop = config.training.output_dir, StopConditions(config.training, options.until)
    with launcher_group(config.training) as group:
        if group and group.rank:
            return _follow_leader(group, config)
        with locked(output, "training"):
            recovered, resumed = recover(output), None
            if options.resume:
                resumed = last_resumable(output, folder)
            elif options.continuing:
                resumed = run_to_continue(folder, config)
            if resumed or not options.resume:
                result = _run_stages(resumed, config, options, stop, group, listeners)
            elif recovered and recovered.corpus == folder:
                result = result_of(recovered, last_event(recovered.events) or {})
            else:
                raise InputError(
                    f"No unfinished run of {folder} is in {output}. Leave out --resume."
                )
            if options.nightly and resumed and result.status == "failed" and removed_pages(resumed):
                result = _run_stages(None, config, options, stop, group, listeners)
        if group:
            group.shut_down(result)
        return result


def _run_stages(
    resumed: Run | None,
    config: Config,
    options: RunOptions,
    stop: StopConditions,
    group: "ProcessGroup | None",
    listeners: Sequence[Listener],
) -> TrainResult:
    folder, output = options.folder.resolve(), config.training.output_dir
    read_at = time.time()
    if not options.nightly:  # `train` names a bad file before it makes a run.
        with suppress(*[InputError] if resumed else []):  # A snapshot is enough to go on from.
            corpus = read_pages(folder, config)
    run = resumed or new_run(output)
    log = EventLog(run, listeners)

    with attempt(log, config, stop) as failure:
        # Sync and read.
        if options.nightly:
            nightly_sync(log, config, stop)
            log.stage("reading")
            read_at, corpus = time.time(), read_pages(folder, config)
        if resumed:
            if options.nightly and removed_pages(resumed):
                raise DeadEndError("Abandoned: a page in its snapshot has since been removed.")
            config = resumed_config(log, config)
            log.stage("loading")
        else:
            previous, current = last_completed(output, folder), current_model(output)
            report_changes(log, corpus, previous)
            log.stage("loading")
            replaces = options.promote or current is None or current.corpus == folder
            record = make_record(log, folder, corpus, config, replaces, stop.seconds_left())
            abandon_unfinished(log, folder)
            if options.continuing and previous and is_unchanged(record, previous):
                mark_read(previous, read_at, config)
                return _end_unchanged(log, config, previous)
            mark_read(run, read_at, config)
            snapshot_pages(run, record, corpus)

        # Train and examine. Imported late, so that a night with nothing to do never loads torch.
        from agent.exam.examiner import examine
        from agent.pipeline.training import train_adapter

        train_adapter(log, config, stop, group)
        rejection = examine(log, config) if config.exam.enabled else None
        verdict = _verdict(run, rejection, options.promote or run.record().promote)

        # Promote and export. After a crash in here, `recover` completes the run.
        with stop.deferring():
            verdict = apply_verdict(run, verdict)
            verdict["message"] += _export(log, config)
            log.notify(finish(run, verdict))
            with suppress(OSError, AgentError):  # The next run prunes again.
                prune_models(output, config.training.keep_models)
        return result_of(run, verdict)
    return result_of(run, failure)


def _end_unchanged(log: EventLog, config: Config, previous: Run) -> TrainResult:
    refused = previous.outcome() == "rejected" and previous != current_model(previous.output)
    message = f"Nothing has changed since run {previous.id}"
    message += ", which failed its exam. `run --fresh` tries again." if refused else "."
    finished = {"status": "unchanged", "message": message + _export(log, config)}
    log.emit("finished", **finished)
    return result_of(log.run, finished)


def _verdict(run: Run, rejection: str | None, promote: bool) -> Event:
    if rejection:
        return {"status": "rejected", "message": f"{rejection} It was not promoted."}
    if promote:
        return {"status": "promoted", "message": f"Run {run.id} became the current model."}
    return {
        "status": "kept",
        "message": "The current model came from another folder, so it stays. "
        f"`use {run.id}` makes this one current; so does --promote next time.",
    }


def _export(log: EventLog, config: Config) -> str:
    """What to add to the run's message. A failure costs no model, and the next run retries."""
    if not export_is_stale(config):
        return ""
    log.stage("export")
    try:
        export_current(config, config.export)
    except Exception as error:
        reason = explain_failure(error, config.export.to or config.folder)
        log.emit("exported", error=reason)
        return f" The export failed: {reason}"
    log.emit("exported", error=None)
    return f" The current model is exported to {config.export.to}."


def _follow_leader(group: "ProcessGroup", config: Config) -> TrainResult:
    from agent.training.distributed.worker import run_worker

    result: TrainResult | None = run_worker(group, config.training.device)
    if result is None:
        raise InputError("The first process refused to start. Its message says why.")
    return result
