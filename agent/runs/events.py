"""events.jsonl: the append-only record of a run. docs/runs.md lists the events."""

import json
import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Literal

from pydantic_core import from_json

VERSION = 1
HEARTBEAT_SECONDS = 5
Event = dict[str, Any]
Outcome = Literal["promoted", "kept", "rejected", "unchanged", "paused", "failed"]
Listener = Callable[[Event], None]


def append_event(file: Path, type: str, **fields: Any) -> Event:
    """Append one event, first cutting off a line that a crash left torn."""
    event = {"ts": round(time.time(), 3), "type": type, **fields}
    with file.open("a+b", buffering=0) as log:
        size = log.seek(0, os.SEEK_END)
        if size and os.pread(log.fileno(), 1, size - 1) != b"\n":
            log.truncate(file.read_bytes().rfind(b"\n") + 1)
        log.write(json.dumps(event, allow_nan=False).encode() + b"\n")
        if type == "finished":
            os.fsync(log.fileno())
    return event


def parse_event(line: bytes) -> Event | None:
    """None for a line that is no event. A power cut can leave a line of anything."""
    with suppress(ValueError):
        match event := from_json(line, allow_inf_nan=False):
            case {"type": "step", "ts": _, "step": int(), "loss": float() | int()}:
                return event
            case {"type": str(kind), "ts": _} if kind != "step":
                return event
    return None


def failed_by_itself(event: Event) -> bool:
    """A failure while today's pages were fetched or read says nothing about the run."""
    return event.get("status") == "failed" and event.get("stage") not in (None, "sync", "reading")


def read_events(file: Path, offset: int = 0) -> list[Event]:
    """The whole events from byte `offset` on."""
    try:
        with file.open("rb") as log:
            log.seek(offset)
            data = log.read()
    except FileNotFoundError:
        return []
    return list(filter(None, map(parse_event, data.split(b"\n")[:-1])))


def last_event(file: Path) -> Event | None:
    """The newest whole event, without reading a long run's steps."""
    size = file.stat().st_size if file.exists() else 0
    events = read_events(file, max(0, size - 2**16))
    return events[-1] if events else None


@contextmanager
def heartbeat(file: Path) -> Iterator[None]:
    """Touch `file` while the block runs, so that watchers can tell a live run from a dead one."""
    done = threading.Event()

    def beat() -> None:
        while not done.wait(HEARTBEAT_SECONDS):
            with suppress(OSError):
                file.touch()

    file.touch()
    thread = threading.Thread(target=beat, daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
        file.unlink(missing_ok=True)
