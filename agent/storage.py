"""Writing to disk so that a crash or a second process does no harm."""

import os
import shutil
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from agent.errors import BusyError

PARTIAL = ".partial"


def fsync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def atomic(target: Path) -> Iterator[Path]:
    """Yield a path at which to build a file or folder, which then appears whole as `target`."""
    partial = target.with_name(f".{target.name}{PARTIAL}")
    target.parent.mkdir(parents=True, exist_ok=True)
    remove(partial)
    try:
        yield partial
        for path in [*partial.rglob("*"), partial]:
            fsync(path)
        if partial.is_dir():
            remove(target)  # A rename cannot replace a folder that holds files.
        partial.replace(target)
        fsync(target.parent)
    finally:
        remove(partial)


def write_text(target: Path, text: str) -> None:
    with atomic(target) as partial:
        partial.write_text(text, encoding="utf-8", newline="")


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


@contextmanager
def locked(folder: Path, name: str, wait: float = 0) -> Iterator[None]:
    """Hold one of a folder's locks. The system frees it if the process dies."""
    folder.mkdir(parents=True, exist_ok=True)
    lock, holder = FileLock(folder / f".{name}.lock"), folder / f".{name}.holder"
    try:
        lock.acquire(timeout=wait)
    except Timeout:
        who = holder.read_text() if holder.exists() else "another process"
        raise BusyError(
            f"{folder} is in use by {who}. Wait for it to end, or stop it, and try again."
        ) from None
    try:
        command = " ".join(["hldp-agent", *sys.argv[1:2]])
        holder.write_text(f"process {os.getpid()} on {socket.gethostname()} ({command})")
        yield
    finally:
        lock.release()
