"""A night, for `train` and `run` alike: sync, read, train, examine, promote, export."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from agent.config import Config
from agent.errors import AgentError, DeadEndError, InputError
from agent.export.current import export_current, export_is_stale
from agent.pipeline.attempt import attempt, explain_failure
from agent.pipeline.launcher import launcher_group, with_launcher_settings
from agent.pipeline.reading import (
    is_unchanged,
    make_record,
    read_pages,
    report_changes,
    resumed_config,
    start_afresh,
)
from agent.pipeline.result import TrainResult, result_of
from agent.runs.event_log import EventLog
from agent.runs.events import Event, Listener, last_event
from agent.runs.finalize import finish, last_completed, last_resumable, recover, store_verdict
from agent.runs.folders import Run, new_run
from agent.runs.models import current_model, prune_models, use_model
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
    promote: bool = False
    """Replace a current model that came from another folder too."""
    until: float | None = None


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
            recovered = recover(output)
            resumed = last_resumable(output, folder) if options.nightly or options.resume else None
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
    if not options.nightly:  # `train` names a bad file before it makes a run.
        with suppress(*[InputError] if resumed else []):  # A snapshot is enough to go on from.
            corpus = read_pages(folder, config)
    run = resumed or new_run(output)
    log = EventLog(run, listeners)

    with attempt(log, config, stop) as failure:
        # Sync and read.
        if options.nightly:
            _sync(log, config, stop)
            log.stage("reading")
            corpus = read_pages(folder, config)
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
            record = make_record(folder, corpus, config, replaces, stop.seconds_left())
            if options.nightly and previous and is_unchanged(record, previous):
                message = f"Nothing has changed since run {previous.id}.{_export(log, config)}"
                log.emit("finished", status="unchanged", message=message)
                return result_of(run, {"status": "unchanged", "message": message})
            start_afresh(log, record, corpus)

        # Train and examine. Imported late, so that a night with nothing to do never loads torch.
        from agent.exam.examiner import examine
        from agent.pipeline.training import train_adapter

        train_adapter(log, config, stop, group)
        rejection = examine(log, config) if config.exam.enabled else None
        verdict = _verdict(run, rejection, options.promote or run.record().promote)

        # Promote and export. After a crash in here, `recover` completes the run.
        with stop.deferring():
            store_verdict(run, verdict)
            if verdict["status"] == "promoted":
                use_model(output, run.id)
            verdict["message"] += _export(log, config)
            log.notify(finish(run, verdict))
            with suppress(OSError, AgentError):  # The next run prunes again.
                prune_models(output, config.training.keep_models)
        return result_of(run, verdict)
    return result_of(run, failure)


def _sync(log: EventLog, config: Config, stop: StopConditions) -> None:
    if not config.secret("NOTION_TOKEN"):
        log.note("NOTION_TOKEN is not set, so nothing was synced.")
        return
    from agent.sync.syncer import sync

    log.stage("sync")
    counts = dict.fromkeys(("added", "changed", "removed", "unchanged", "failed"), 0)
    try:
        with stop.deferring():
            report = sync(config, progress=log.progress, should_stop=stop.reached)
    except AgentError as error:
        log.emit("synced", **counts, error=str(error))
    else:
        log.emit("synced", **{name: getattr(report, name) for name in counts}, error=None)
    stop.check()


def _verdict(run: Run, rejection: str | None, promote: bool) -> Event:
    if rejection:
        return {"status": "rejected", "message": f"{rejection} The current model is unchanged."}
    if promote:
        return {"status": "promoted", "message": f"Run {run.id} is the current model."}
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
