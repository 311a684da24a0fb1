"""`output/current` and `output/previous`: links to adapters, or the copies that `cp -rL` makes."""

import os
from contextlib import suppress
from pathlib import Path

from agent.errors import InputError
from agent.runs.folders import Run, list_runs
from agent.storage import PARTIAL, fsync, remove


def linked_run(link: Path) -> Run | None:
    """The run whose adapter `link` points at, or is a copy of."""
    if not link.exists():
        return None
    if link.is_symlink():
        return Run(link.parent / "runs" / link.readlink().parent.name)
    weights, runs = _last_weights(link), reversed(list_runs(link.parent))
    return next((run for run in runs if weights and _last_weights(run.adapter) == weights), None)


def _last_weights(adapter: Path) -> bytes:
    """Enough to tell two adapters apart."""
    with suppress(OSError), (adapter / "adapter_model.safetensors").open("rb") as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - 2**16))
        return file.read()
    return b""


def set_link(link: Path, run: Run) -> None:
    partial, copy = _beside(link)
    partial.unlink(missing_ok=True)
    partial.symlink_to(run.adapter.relative_to(link.parent))
    if _is_copy(link):
        link.rename(copy)
    partial.replace(link)
    fsync(link.parent)
    remove(copy)


def restore_links(output: Path) -> None:
    """Turn copies back into links, so that each model is stored once. Needs the models lock."""
    for link in (output / "current", output / "previous"):
        remove(_beside(link)[1])
        if not _is_copy(link):
            continue
        if not (run := linked_run(link)):
            raise InputError(
                f"{link} should be a link, and is a folder that holds none of the stored models. "
                "Move it away, or delete it. `use RUN` then sets the link."
            )
        set_link(link, run)


def _is_copy(link: Path) -> bool:
    return link.is_dir() and not link.is_symlink()


def _beside(link: Path) -> tuple[Path, Path]:
    return link.with_name(f".{link.name}{PARTIAL}"), link.with_name(f".{link.name}.old{PARTIAL}")
