"""A run's events on the terminal: a bar, or plain lines where there is no terminal."""

import math
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

from agent.cli.commands import printable
from agent.runs.events import Event, Listener

LINE_SECONDS = 10
_STAGES = {
    "sync": "Syncing",
    "reading": "Reading the pages",
    "loading": "Loading the model",
    "lessons": "Preparing lessons",
    "training": "Training",
    "exam": "Examining",
    "export": "Exporting",
}


def duration(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds)))


def _line(event: Event) -> str | None:
    match event["type"]:
        case "started":
            verb = "Resuming" if event["resumed"] else "Starting"
            return f"{verb} run {event['run'].id} on {event['model_name']}."
        case "note":
            return event["message"]
        case "synced" if event["error"]:
            return f"The sync failed. {event['error']}"
        case "synced":
            text = "Synced: {added} added, {changed} changed, {removed} removed, {failed} failed."
        case "corpus":
            text = "Pages: {pages} ({added} added, {changed} changed, {removed} removed)."
        case "plan":
            text = "Training {total_steps:,} steps of about {step_tokens:,} tokens on {device}"
            text += ", in {processes} processes." if event["processes"] > 1 else "."
        case "validation":
            text = "Validation loss {loss:.3f}, on {pages} held-out page(s)."
        case "exam":
            return _exam_lines(event)
        case _:
            return None
    return text.format(**event)


def _exam_lines(event: Event) -> str:
    lines = ["Exam (generated questions are easier than real ones):"]
    for name, scores in event["scores"].items():
        kinds = [kind for kind in ("generated", "own") if scores[kind]]
        parts = ["{correct}/{total} {kind}".format(kind=kind, **scores[kind]) for kind in kinds]
        loss = scores["general_loss"] or math.nan
        lines.append(f"  {name:8}{', '.join(parts)}; general loss {loss:.2f}")
    if worst := event["worst_pages"]:
        pages = ("{title} ({correct}/{total})".format(**page) for page in worst)
        lines.append(f"  Learnt worst: {', '.join(pages)}")
    return "\n".join(lines)


def _meter(event: Event) -> tuple[int, int | None, str]:
    if event["type"] == "progress":
        done, total = event["done"], event["total"]
        return done, total, f"{done:,}" + (f"/{total:,}" if total else "")
    text = "step {step}/{total_steps}  loss {loss:.3f}  {tokens_per_second:,.0f} tokens/s  ETA "
    return (
        event["step"],
        event["total_steps"],
        text.format(**event) + duration(event["eta_seconds"]),
    )


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """The reader has left, as `head` does. Rich would end the run."""
        with suppress(SystemExit):
            super().on_broken_pipe()


@contextmanager
def terminal() -> Iterator[Listener]:
    stream = sys.stdout
    console = _Console(file=stream, markup=False, highlight=False, emoji=False)
    columns = TextColumn("{task.description}"), BarColumn(), TextColumn("{task.fields[text]}")
    bar = Progress(
        *columns, console=console, transient=True, refresh_per_second=2, disable=not stream.isatty()
    )
    stage, last_line = "", 0.0

    def listen(event: Event) -> None:
        nonlocal stage, last_line
        if event["type"] == "stage":
            stage = _STAGES[event["stage"]]
            for task in bar.task_ids:
                bar.remove_task(task)
            bar.add_task(stage, total=None, text="")
        elif event["type"] in ("step", "progress"):
            done, total, text = _meter(event)
            bar.update(bar.task_ids[0], completed=done, total=total, text=text)
            ends = event.get("step") in (1, total or 0)
            if bar.disable and (ends or time.monotonic() - last_line >= LINE_SECONDS):
                last_line = time.monotonic()
                console.print(f"{stage}: {text}", soft_wrap=True)
        elif line := _line(event):
            console.print(printable(line), soft_wrap=True)

    with bar:
        yield listen
