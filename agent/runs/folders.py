"""Where a run keeps its files."""

import json
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from agent.runs.damage import DamagedError, read_json
from agent.runs.events import VERSION, Outcome, last_event, read_events
from agent.runs.record import RunRecord
from agent.storage import write_text

_ID_FORMAT = "%Y%m%d-%H%M%S"
_ID_GLOB = "[0-9]" * 8 + "-" + "[0-9]" * 6
_DISPENSABLE = ("removed", "exam", "read")
"""Records that are written again, or that a run can do without."""


@dataclass(frozen=True, order=True)
class Run:
    folder: Path

    @property
    def id(self) -> str:
        return self.folder.name

    @property
    def began(self) -> float:
        return datetime.strptime(self.id, _ID_FORMAT).replace(tzinfo=UTC).timestamp()

    @property
    def output(self) -> Path:
        return self.folder.parent.parent

    def located(self, stored: str) -> Path:
        """The path that `portable` gave."""
        return (self.output.parent / stored).resolve()

    @property
    def events(self) -> Path:
        return self.folder / "events.jsonl"

    @property
    def heartbeat(self) -> Path:
        return self.folder / "heartbeat"

    @property
    def adapter(self) -> Path:
        return self.folder / "adapter"

    @property
    def checkpoints(self) -> Path:
        return self.folder / "checkpoints"

    @property
    def snapshot(self) -> Path:
        return self.folder / "snapshot"

    @property
    def corpus(self) -> Path | None:
        """The folder that it trains on; None if it ended before it had read one."""
        return self.located(self.record().corpus) if (self.folder / "run.json").exists() else None

    def record(self) -> RunRecord:
        try:
            return RunRecord.model_validate(self.load("run"))
        except ValidationError:
            raise self._damaged(self.folder / "run.json") from None

    def outcome(self) -> Outcome | None:
        """How the run ended; None while it runs, or if it was interrupted."""
        event = last_event(self.events)
        return event["status"] if event and event["type"] == "finished" else None

    def resumable(self) -> bool:
        """Whether it has the snapshot to continue from. A final run has dropped its own."""
        return self.snapshot.is_dir() and self.outcome() in (None, "paused", "failed")

    def scores(self) -> dict[str, dict[str, int] | None]:
        """Its model's exam result on each kind of question."""
        exams = [event for event in read_events(self.events) if event["type"] == "exam"]
        scores = exams[-1]["scores"]["new"] if exams else {}
        return {kind: scores.get(kind) for kind in ("generated", "own")}

    def store(self, name: str, record: dict[str, Any]) -> None:
        write_text(self.folder / f"{name}.json", json.dumps({"version": VERSION, **record}))

    def load(self, name: str) -> dict[str, Any] | None:
        file = self.folder / f"{name}.json"
        record = read_json(file)
        if record is None and file.exists() and name not in _DISPENSABLE:
            raise self._damaged(file)
        return record

    def _damaged(self, file: Path) -> DamagedError:
        way_out = f"delete {self.folder} and any export of it; `run` then trains a new model"
        return DamagedError(file, way_out)


def list_runs(output: Path) -> list[Run]:
    """All runs, oldest first."""
    return [Run(folder) for folder in sorted((output / "runs").glob(_ID_GLOB))]


def new_run(output: Path) -> Run:
    """Create a folder whose id sorts last, even if the clock was set back."""
    moment = datetime.now(UTC).replace(tzinfo=None)
    if runs := list_runs(output):
        moment = max(moment, datetime.strptime(runs[-1].id, _ID_FORMAT) + timedelta(seconds=1))
    run = Run(output / "runs" / moment.strftime(_ID_FORMAT))
    run.folder.mkdir(parents=True)
    return run
