"""Which folders are exports of which run, so that none is overwritten or forgotten by mistake."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from agent.errors import InputError
from agent.runs.events import VERSION
from agent.runs.folders import Run
from agent.storage import atomic, portable, remove_leftovers

LABEL = "hldp-export.json"


def read_label(folder: Path) -> dict[str, Any]:
    """What an export says of itself; empty if the folder is none."""
    try:
        return dict(json.loads((folder / LABEL).read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}


def check_replaceable(folder: Path) -> None:
    if folder.is_mount() or Path.cwd().is_relative_to(folder) or folder.is_file():
        raise InputError(f"An export takes the place of {folder}, which must stay. Name another.")
    ours = {LABEL, *label["files"]} if "files" in (label := read_label(folder)) else set()
    if foreign := sorted({path.name for path in folder.glob("*")} - ours):
        raise InputError(
            f"{folder} holds files that are not an export's, such as {foreign[0]}. Move them, "
            "or name a new folder."
        )


@contextmanager
def new_export(run: Run, folder: Path, kind: Mapping[str, str]) -> Iterator[Path]:
    """Yield an empty folder, which then appears whole as `folder`."""
    check_replaceable(folder)
    # Recorded first, so that `forget` finds even what a crash left.
    folders = {portable(each, run.output) for each in (*_recorded(run), folder)}
    run.store("exports", {"folders": sorted(folders)})
    with atomic(folder) as partial:
        partial.mkdir()
        yield partial
        files = sorted(path.name for path in partial.iterdir())
        label = {"version": VERSION, "run": run.id, **kind, "files": files}
        (partial / LABEL).write_text(json.dumps(label, indent=2))
        check_replaceable(folder)  # Minutes have passed.


def _recorded(run: Run) -> list[Path]:
    return [run.located(folder) for folder in (run.load("exports") or {}).get("folders", [])]


def exports_of(run: Run) -> list[Path]:
    """The folders that hold this run's model today."""
    return [folder for folder in _recorded(run) if read_label(folder).get("run") == run.id]


def delete_exports(run: Run) -> None:
    """Files that the user put beside ours stay."""
    for folder in _recorded(run):
        remove_leftovers(folder)
    for folder in exports_of(run):
        ours = read_label(folder)["files"]
        for file in [*(path for path in folder.iterdir() if path.name in ours), folder / LABEL]:
            file.unlink()
        if not any(folder.iterdir()):
            folder.rmdir()
