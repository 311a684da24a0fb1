"""What the daemon remembers across restarts, and tells those who watch its output folder."""

from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ValidationError

from agent.errors import AgentError
from agent.storage import write_text

VERSION = 1


class Night(BaseModel):
    """Work that is owed: a slot of the schedule, or a press of Run now."""

    slot: float
    until: float
    attempts: int = 0
    fresh_after: str | None = None
    """Start afresh, until a run with an id after this one has fixed its pages."""


class Incident(BaseModel):
    """A night that went wrong. No run may exist to record it."""

    at: float
    status: Literal["missed", "failed"]
    message: str
    run: str | None = None


class Gpu(BaseModel):
    name: str
    memory_used: int
    memory_total: int
    utilization: int | None
    temperature: int | None


class State(BaseModel):
    version: int = VERSION
    pid: int | None = None
    host: str | None = None
    cron: str | None = None
    timezone: str | None = None
    window_hours: float = 0
    settled: float = 0
    """Every slot up to this time has been run, or written off."""
    next_run: float | None = None
    night: Night | None = None
    working: bool = False
    """A child process is running."""
    working_since: float = 0
    waiting: str | None = None
    """Why the night's run is not running yet."""
    retry_at: float | None = None
    settings: dict[str, dict[str, Any]] | None = None
    """Those that the next run would train with."""
    corpus: str | None = None
    lacks_token: bool = False
    paused: bool = False
    config_error: str | None = None
    webhook_error: str | None = None
    day_sync_error: str | None = None
    incidents: list[Incident] = []
    gpu: Gpu | None = None


def folder(output: Path) -> Path:
    return output / "daemon"


def heartbeat_file(output: Path) -> Path:
    return folder(output) / "heartbeat"


def load_state(output: Path) -> State | None:
    """None if no daemon has used this output folder."""
    file = folder(output) / "state.json"
    if not file.exists():
        return None
    try:
        state = State.model_validate_json(file.read_bytes())
    except ValidationError:
        raise AgentError(
            f"{file} is damaged. Delete it: only the pause and the list of missed nights are lost."
        ) from None
    if state.version > VERSION:
        raise AgentError(f"{file} was written by a newer hldp-agent. Upgrade this one.")
    return state


def save_state(output: Path, state: State) -> None:
    write_text(folder(output) / "state.json", state.model_dump_json())
