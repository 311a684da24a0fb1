"""Users' files: which ones are pages, and their text."""

import os
import re
import stat
import tomllib
from collections.abc import Collection, Iterator
from pathlib import Path

import yaml

from agent.errors import InputError
from agent.sources.ids import split_id
from agent.sources.shapes import writable

MARKDOWN = (".md", ".markdown")
HLDP = ".hldp"
MAX_FILE_BYTES = 32 * 2**20
_LITTER = {"__macosx", "__pycache__", "node_modules", "$recycle.bin", "@eadir"}
_FRONT_MATTER = re.compile(
    r"\s*+(---|\+\+\+)[ \t]*\n((?:.*\n){1,500}?)(?:\1|\.\.\.)[ \t]*(?:\n|\Z)"
)


def split_suffix(name: str) -> tuple[str, str]:
    """A file's name without its suffix, and the suffix in lower case."""
    stem, dot, suffix = name.rpartition(".")
    return (stem, dot + suffix.lower()) if dot and "/" not in suffix else (name, "")


def is_litter(name: str) -> bool:
    """Hidden and system files are litter. An exported page called `.NET` is not."""
    if name.startswith(("._", "~$")) or name.lower() in _LITTER:
        return True
    if not name.startswith("."):
        return False
    stem, suffix = split_suffix(name)
    return not split_id(stem if suffix in (*MARKDOWN, ".csv") else name)[1]


def walk(folder: Path, skip: Collection[Path] = ()) -> Iterator[tuple[str, list[str]]]:
    """Each folder, as a relative prefix, with its files. Links are followed, each target once."""

    def refuse(error: OSError) -> None:
        raise InputError(f"Cannot list {error.filename}: {error.strerror}. Mend its permissions.")

    seen = {os.path.realpath(path) for path in skip} - {os.path.realpath(folder)}
    for top, folders, files in os.walk(folder, onerror=refuse, followlinks=True):
        if (real := os.path.realpath(top)) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not is_litter(name))
        prefix = Path(top).relative_to(folder).as_posix()
        yield "" if prefix == "." else prefix + "/", sorted(files)


def check_size(size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise InputError(f"over the limit of {MAX_FILE_BYTES >> 20} MB a file. Split it.")


def read_bytes(path: Path) -> bytes:
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise InputError("not a regular file. Remove it.")
        check_size(status.st_size)
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{error.strerror}. Mend or remove it.") from None


def split_front_matter(text: str) -> tuple[list[tuple[str, str]], str]:
    """The text fields of a YAML or TOML header, and the text after it. A faulty one is text."""
    match = _FRONT_MATTER.match(text)
    if not match:
        return [], text
    try:
        is_toml = match[1] == "+++"
        fields = tomllib.loads(match[2]) if is_toml else yaml.load(match[2], yaml.BaseLoader)
    except (yaml.YAMLError, ValueError, RecursionError):
        return [], text
    if not isinstance(fields, dict):
        return [], text
    return [(k, writable(v)) for k, v in fields.items() if isinstance(v, str)], text[match.end() :]
