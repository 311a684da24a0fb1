"""Checkpoints: one file each, which appears whole or not at all."""

import errno
import pickle
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from agent.errors import AgentError
from agent.storage import atomic

VERSION = 1
KEPT = 3


def list_checkpoints(folder: Path) -> list[Path]:
    return sorted(folder.glob("step-*.pt"))


def save_checkpoint(folder: Path, step: int, state: dict[str, Any]) -> None:
    with atomic(folder / f"step-{step:08}.pt") as partial, partial.open("wb") as file:
        try:
            torch.save({"version": VERSION, **state}, file)
        except RuntimeError as error:  # torch hides the system's error behind its own.
            cause = error.__context__
            raise cause if isinstance(cause, OSError) else OSError(errno.EIO, str(error)) from None
    for old in list_checkpoints(folder)[:-KEPT]:
        old.unlink()


def load_checkpoint(folder: Path, note: Callable[[str], None]) -> dict[str, Any] | None:
    """The newest checkpoint that can be read."""
    for file in reversed(list_checkpoints(folder)):
        try:
            state: dict[str, Any] = torch.load(file, map_location="cpu", weights_only=True)
        except (OSError, RuntimeError, EOFError, pickle.UnpicklingError):
            note(
                f"The checkpoint {file.name} is damaged, so the run goes on from an earlier point."
            )
            continue
        if state["version"] > VERSION:
            raise AgentError(f"{file} was written by a newer hldp-agent. Upgrade this one.")
        return state
    return None
