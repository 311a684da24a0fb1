"""Files: reading users' text, and writing so that a crash or a second process does no harm."""

import os
import shutil
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import webencodings
from filelock import FileLock, Timeout

from agent.errors import BusyError, InputError

PARTIAL = ".partial"
OTHERS = 0o077
"""The permissions of all but the owner."""


def decode(data: bytes) -> str:
    """UTF-8, or what a byte order mark says. The caller adds the file's name to an error."""
    try:
        text: str = webencodings.decode(data, "utf-8", errors="strict")[0]
    except UnicodeDecodeError as error:
        raise InputError(f"not UTF-8 text (byte {error.start}). Save it as UTF-8.") from None
    if "\0" in text:
        raise InputError("not UTF-8 text (it holds NUL bytes). Save it as UTF-8.")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def portable(path: Path, output: Path) -> str:
    """How a path is stored: from the folder that holds `output`, so that the project can move."""
    home = output.parent.resolve()
    return str(path.relative_to(home) if path.is_relative_to(home) else path)


def nearest_existing(path: Path) -> Path:
    return next(each for each in (path, *path.parents) if each.exists())


def explain(error: OSError) -> str:
    advice = "Check the path, its permissions and the disk."
    if not isinstance(error.filename, str):
        return f"{error}. {advice}"
    path = Path(error.filename).absolute()
    # The user knows nothing of the file that `atomic` builds beside its target.
    shown = path.parent if path.name.endswith(PARTIAL) else path
    return f"Cannot use {shown}: {error.strerror}. {advice}"


def fsync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def atomic(target: Path) -> Iterator[Path]:
    """Yield a path at which to build a file or folder, which then appears whole as `target`."""
    partial, old = _beside(target)
    target.parent.mkdir(parents=True, exist_ok=True)
    remove_leftovers(target)
    try:
        yield partial
        for path in [*partial.rglob("*"), partial]:
            fsync(path)
        if partial.is_dir() and target.exists():
            target.rename(old)  # A rename cannot replace a folder that holds files.
        partial.replace(target)
        fsync(target.parent)
    finally:
        remove_leftovers(target)


def _beside(target: Path) -> tuple[Path, Path]:
    return (
        target.parent / f".{target.name}{PARTIAL}",
        target.parent / f".{target.name}.old{PARTIAL}",
    )


def remove_leftovers(target: Path) -> None:
    """Delete what a crash in `atomic` may have left."""
    for path in _beside(target):
        remove(path)


def write_text(target: Path, text: str) -> None:
    with atomic(target) as partial:
        partial.write_text(text, encoding="utf-8", newline="")


def make_private(top: Path) -> bool:
    """If others may use a file or folder of ours, close it and all below. Says whether it did."""

    def close(path: Path) -> bool:
        with suppress(OSError):
            status = path.stat()
            if status.st_mode & OTHERS and status.st_uid == os.getuid():
                path.chmod(status.st_mode & ~OTHERS)
                return not path.stat().st_mode & OTHERS  # A Windows drive ignores modes.
        return False

    if closed := close(top):
        for path in top.rglob("*"):
            if not path.is_symlink():
                close(path)
    return closed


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
