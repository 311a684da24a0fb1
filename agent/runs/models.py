"""The stored models: which is current, and which may go."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from fcntl import LOCK_EX, LOCK_NB, LOCK_SH, flock
from pathlib import Path

from pydantic import BaseModel

from agent.config import Config
from agent.errors import AgentError, InputError
from agent.runs.damage import DamagedError, damaged_file, read_json
from agent.runs.events import VERSION
from agent.runs.folders import Run, list_runs
from agent.runs.links import linked_run, restore_links, set_link
from agent.storage import PARTIAL, locked, remove, write_text


class Choice(BaseModel):
    """output/choice.json: the model that the user last made current, and when, by run ids."""

    version: int = VERSION
    run: str
    started: str
    """The newest run at the time."""
    stored: str
    """The newest run that had a model."""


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
    return linked_run(output / link)


def corpus_folder(config: Config) -> Path:
    """The pages that questions are about: the current model's, if they are on this machine."""
    run = current_model(config.training.output_dir)
    folder = run.corpus if run else None
    return folder if folder and folder.is_dir() else config.corpus.dir.resolve()


def require_current(output: Path) -> Run:
    if run := current_model(output):
        return require_whole(run)
    raise AgentError(f"{output} has no current model. `train corpus/` or `run` makes one.")


def require_whole(run: Run) -> Run:
    if file := damaged_file(run.adapter):
        raise DamagedError(file, "train anew with `run --fresh`, or `use` another stored model")
    return run


def use_model(output: Path, run_id: str) -> Run:
    """Make a model current, as the user's choice, which a run in progress does not undo."""
    with models_lock(output):
        run = require_whole(stored_model(output, run_id))
        newest, stored = list_runs(output)[-1], stored_models(output)[-1]
        choice = Choice(run=run.id, started=newest.id, stored=stored.id)
        write_text(output / "choice.json", choice.model_dump_json())
        _make_current(run)
    return run


def last_choice(output: Path) -> Choice | None:
    """The user's choice, while that model is current."""
    stored, current = read_json(output / "choice.json"), current_model(output)
    return Choice(**stored) if stored and current and stored.get("run") == current.id else None


def promote(run: Run) -> Choice | None:
    """Make a run's model current, unless the user has chosen one since it began: give that."""
    with models_lock(run.output):
        choice = last_choice(run.output)
        if choice and choice.started >= run.id and choice.run != run.id:
            return choice
        _make_current(run)
    return None


def _make_current(run: Run) -> None:
    """Point `output/current` at a run's adapter, and `output/previous` at the one it replaces."""
    restore_links(run.output)
    current = current_model(run.output)
    if current and current != run:
        set_link(run.output / "previous", current)
    set_link(run.output / "current", run)


@contextmanager
def in_use(run: Run) -> Iterator[None]:
    """Keep retention away from a model while it is being read."""
    with run.events.open("rb") as file:
        flock(file, LOCK_SH)
        yield


def delete_model(run: Run) -> None:
    """Needs the models lock."""
    restore_links(run.output)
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
