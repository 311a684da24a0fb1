"""What a watcher shows of a run, kept up to date by reading each event once."""

import os
import socket
import time
from array import array
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from agent.runs.events import HEARTBEAT_SECONDS, VERSION, Event, failed_by_itself, parse_event
from agent.runs.folders import Run

CURVE_POINTS = 400
SILENT_SECONDS = 6 * HEARTBEAT_SECONDS
_TEXT_LIMIT = 2000
_LIST_LIMIT = 5
_STEP = b'"type": "step"'


def modified(file: Path) -> float:
    """When a file last changed; 0 if there is none."""
    try:
        return file.stat().st_mtime
    except FileNotFoundError:
        return 0


def alive(seen: float, host: str | None, pid: int | None) -> bool:
    """Whether a process, last heard from at `seen`, still runs. It may be on another machine."""
    if pid and host == socket.gethostname() and not psutil.pid_exists(pid):
        return False
    return time.time() - seen < SILENT_SECONDS


class RunSummary:
    """One run, as far as its events have been read."""

    def __init__(self, run: Run, *, with_curve: bool = True) -> None:
        self.run = run
        self._with_curve = with_curve
        self._reset(inode=0)

    def _reset(self, inode: int) -> None:
        self._inode, self._offset = inode, 0
        self.latest: dict[str, Event] = {}
        self._first_ts: float | None = None
        self.setbacks = 0
        """Its attempts since it last paused in good order, less those that the pages ended."""
        self._notes: list[str] = []
        self._steps, self._losses = array("q"), array("d")
        self._totals = array("d", [0])  # Running sums, so that any mean is one subtraction.
        self._curve: dict[str, list[float]] | None = None

    def refresh(self) -> "RunSummary":
        """Take in the lines written since the last call."""
        with suppress(FileNotFoundError), self.run.events.open("rb") as log:
            stat = os.fstat(log.fileno())
            if stat.st_ino != self._inode or stat.st_size < self._offset:
                self._reset(stat.st_ino)
            log.seek(self._offset)
            # Line by line, because a long run's events would take 100 MB if parsed at once.
            skipped = b""
            for line in log:
                if not line.endswith(b"\n"):
                    break
                self._offset += len(line)
                if self._with_curve or _STEP not in line:
                    self._take(line)
                else:
                    skipped = line
            self._take(skipped)
        return self

    def _take(self, line: bytes) -> None:
        if not (event := parse_event(line)):
            return
        kind, ts = event["type"], event["ts"]
        if kind == "step":
            self._add_loss(event["step"], event["loss"])
        elif kind == "started":
            # A resume trains the base that the run began with, whatever the config says by then.
            event["model_name"] = self.field("started", "model_name") or event.get("model_name")
            for stale in ("finished", "stage", "progress"):
                self.latest.pop(stale, None)
            self.setbacks += 1
        elif kind == "finished" and not failed_by_itself(event):
            self.setbacks = 0 if event.get("status") == "paused" else self.setbacks - 1
        elif kind == "stage":
            self.latest.pop("progress", None)
        elif kind == "note" and (note := _text(event.get("message"))) not in self._notes:
            self._notes = [*self._notes, note][-_LIST_LIMIT:]
        self._first_ts = self._first_ts or ts
        self.latest[kind] = event

    def _add_loss(self, step: int, loss: float) -> None:
        while self._steps and self._steps[-1] >= step:  # A resume repeats the unsaved steps.
            self._steps.pop()
            self._losses.pop()
            self._totals.pop()
        self._steps.append(step)
        self._losses.append(loss)
        self._totals.append(self._totals[-1] + loss)
        self._curve = None

    def field(self, kind: str, name: str) -> Any:
        """A field of the newest event of one type, or None."""
        return self.latest.get(kind, {}).get(name)

    def status(self) -> str:
        """The run's outcome; without one, `running` or `interrupted`."""
        if outcome := self.field("finished", "status"):
            return str(outcome)
        seen = max(modified(self.run.heartbeat), modified(self.run.events))
        seen = seen or modified(self.run.folder)
        living = alive(seen, self.field("started", "host"), self.field("started", "pid"))
        return "running" if living else "interrupted"

    def curve(self) -> dict[str, list[float]]:
        """Evenly spaced steps, each with its own loss and the mean of the steps around it."""
        if self._curve is None:
            count = len(self._steps)
            stride = count // CURVE_POINTS + 1
            picked = [*range(0, count - 1, stride), count - 1] if count else []
            reach, totals = max(count // 40, 3), self._totals
            spans = [(i - min(i, reach), min(count, i + min(i, reach) + 1)) for i in picked]
            means = [(totals[end] - totals[start]) / (end - start) for start, end in spans]
            self._curve = {
                "loss_steps": [self._steps[i] for i in picked],
                "loss_history": [round(self._losses[i] * 1e4) / 1e4 for i in picked],
                "loss_smoothed": [round(mean * 1e4) / 1e4 for mean in means],
            }
        return self._curve

    def to_json(self) -> dict[str, Any]:
        """The run without its curve. Its size does not depend on the run's length."""
        exam = self._fields("exam", "passed", "reason", "scores", "worst_pages")
        if exam:
            worst = (exam["worst_pages"] or [])[:_LIST_LIMIT]
            exam["worst_pages"] = [{**page, "title": _text(page["title"])} for page in worst]
        newer = (self.field("started", "version") or VERSION) > VERSION
        warning = ["A newer hldp-agent wrote this run. Upgrade to see all of it."] if newer else []
        return {
            "id": self.run.id,
            "status": self.status(),
            "message": _text(self.field("finished", "message")),
            "reason": self.field("finished", "reason"),
            "started_at": self._first_ts,
            "updated_at": max((event["ts"] for event in self.latest.values()), default=None),
            "host": self.field("started", "host"),
            "model_name": self.field("started", "model_name"),
            "resumed": bool(self.field("started", "resumed")),
            "device": self.field("plan", "device"),
            "steps": self.field("step", "step"),
            "loss": self.field("step", "loss"),
            "shares": self.field("plan", "shares"),
            "synced": self._fields("synced", "added", "changed", "removed", "failed", "error"),
            "corpus": self._fields("corpus", "pages", "added", "changed", "removed"),
            "export_error": _text(self.field("exported", "error")),
            "validation": self._fields("validation", "loss", "pages"),
            "exam": exam,
            "notes": self._notes + warning,
        }

    def _fields(self, kind: str, *names: str) -> dict[str, Any] | None:
        if kind not in self.latest:
            return None
        values = {name: self.field(kind, name) for name in names}
        return {k: _text(v) if isinstance(v, str) else v for k, v in values.items()}


def _text(value: object) -> str:
    return str(value or "")[:_TEXT_LIMIT]
