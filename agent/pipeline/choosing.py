"""Whether a night goes on with an unfinished run, and whether it needs to train at all."""

from itertools import islice
from pathlib import Path

from agent.config import Config
from agent.runs.damage import damaged_file
from agent.runs.finalize import COMPLETED, last_resumable
from agent.runs.folders import Run, list_runs
from agent.runs.models import current_model, last_choice
from agent.runs.record import RunRecord
from agent.runs.snapshot import changed_settings, settings_of
from agent.runs.summary import RunSummary
from agent.runs.unfinished import Length, has_checkpoint, keeps_dying, length_of

MOST_REPEATS = 2
"""A machine that is always slower than it seems must not repeat a run every night."""


def run_to_continue(folder: Path, config: Config) -> Run | None:
    run = last_resumable(config.training.output_dir, folder)
    return run if run and worth_continuing(run, config) else None


def worth_continuing(run: Run, config: Config) -> bool:
    """New settings win over a run that has saved nothing, or that keeps dying with its own."""
    if not changed_settings(run.record(), settings_of(config)):
        return True
    return has_checkpoint(run) and not keeps_dying(RunSummary(run, with_curve=False).refresh())


def is_unchanged(record: RunRecord, previous: Run) -> bool:
    """Whether there is nothing to gain by training again."""
    before, current = previous.record(), current_model(previous.output)
    if before.fingerprint != record.fingerprint:
        return False
    if previous.outcome() != "rejected" and (not current or damaged_file(current.adapter)):
        return False
    if not (length := length_of(previous)) or _rolled_back_from(previous):
        return True
    more_time = (length.cut or length.planned_short) and record.seconds > 2 * before.seconds
    return not (more_time or will_be_made_up(previous, length))


def will_be_made_up(run: Run, length: Length) -> bool:
    """Whether the next night repeats a run, because it went slower than its plan."""
    if not length.slowed:
        return False
    runs, record = reversed(list_runs(run.output)), run.record()
    completed = (each.record() for each in runs if each.outcome() in COMPLETED)
    latest = islice((each for each in completed if each.corpus == record.corpus), MOST_REPEATS + 1)
    return sum(each.fingerprint == record.fingerprint for each in latest) <= MOST_REPEATS


def _rolled_back_from(run: Run) -> bool:
    choice = last_choice(run.output)
    return bool(choice and choice.run != run.id and choice.started >= run.id)
