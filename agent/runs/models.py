"""The stored models: which is current, and which may go."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from fcntl import LOCK_EX, LOCK_NB, LOCK_SH, flock
from pathlib import Path

from agent.errors import AgentError, InputError
from agent.runs.folders import Run, list_runs
from agent.storage import PARTIAL, fsync, locked, remove


def models_lock(output: Path) -> AbstractContextManager[None]:
    return locked(output, "models", wait=60)


def exports_lock(output: Path) -> AbstractContextManager[None]:
    return locked(output, "exports", wait=600)


def stored_models(output: Path) -> list[Run]:
    """The runs that still have their adapter, oldest first."""
    return [run for run in list_runs(output) if run.adapter.is_dir()]


def stored_model(output: Path, run_id: str) -> Run:
    for run in stored_models(output):
        if run.id == run_id:
            return run
    raise InputError(f"No stored model has the id {run_id}. `models` lists them.")


def current_model(output: Path, link: str = "current") -> Run | None:
    path = output / link
    if path.is_symlink() and path.exists():
        return Run(output / "runs" / path.readlink().parent.name)
    return None


def require_current(output: Path) -> Run:
    if run := current_model(output):
        return run
    raise AgentError(f"{output} has no current model. `train corpus/` or `run` makes one.")


def use_model(output: Path, run_id: str) -> Run:
    """Point `output/current` at a run's adapter, and `output/previous` at the one it replaces."""
    with models_lock(output):
        run = stored_model(output, run_id)
        current = current_model(output)
        if current and current != run:
            _link(output, "previous", current)
        _link(output, "current", run)
    return run


def _link(output: Path, name: str, run: Run) -> None:
    partial = output / f".{name}{PARTIAL}"
    partial.unlink(missing_ok=True)
    partial.symlink_to(run.adapter.relative_to(output))
    partial.replace(output / name)
    fsync(output)


@contextmanager
def in_use(run: Run) -> Iterator[None]:
    """Keep retention away from a model while it is being read."""
    with run.events.open("rb") as file:
        flock(file, LOCK_SH)
        yield


def delete_model(run: Run) -> None:
    # The rename comes first so that a crash never leaves half an adapter under its real name.
    doomed = run.folder / f".adapter{PARTIAL}"
    remove(doomed)
    if run.adapter.exists():
        remove(run.adapter.rename(doomed))


def prune_models(output: Path, keep: int) -> None:
    """Delete the oldest adapters until `keep` are left, sparing those that someone needs."""
    with models_lock(output):
        models = stored_models(output)
        spared = {current_model(output), current_model(output, "previous"), *models[-1:]}
        spare = [run for run in models if run not in spared and not run.resumable()]
        spare.sort(key=lambda run: run.outcome() != "rejected")
        for run in spare[: max(0, len(models) - keep)]:
            with run.events.open("rb") as file:
                try:
                    flock(file, LOCK_EX | LOCK_NB)
                except BlockingIOError:
                    continue
                delete_model(run)
