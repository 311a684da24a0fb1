"""The config's globs. One in corpus.exclude goes on excluding a page that is renamed or moved."""

import json
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from fnmatch import translate
from functools import cache
from pathlib import Path
from typing import NamedTuple

from agent import storage
from agent.corpus.exclusions import read_record
from agent.hashing import sha256

FILE_NAME = ".matched.json"
VERSION = 1


class Entry(NamedTuple):
    """A page's file, before anything is excluded."""

    file: str
    name: str
    """Its path in the configured corpus, which differs when another folder is read."""
    id: str | None
    above: Sequence[str]
    """The ids of its ancestors, nearest first."""
    synced: bool


@cache
def compile_glob(pattern: str) -> re.Pattern[str]:
    """`*` crosses folders, a match on a folder covers it, and a bare name matches at any depth."""
    pattern = pattern.replace("\\", "/").removeprefix("./").rstrip("/")
    bare = pattern.lstrip("/").removeprefix("**/")
    forms = {bare, bare.replace("/**/", "/"), bare.replace("[", "[[]")}
    if "/" not in pattern or pattern.startswith("**/"):
        forms |= {f"*/{form}" for form in forms}
    return re.compile("|".join(translate(form + end) for form in forms for end in ("", "/*")), re.I)


def matches(pattern: str, entry: Entry) -> bool:
    match = compile_glob(pattern).match
    return bool(match(entry.name) or (entry.file != entry.name and match(entry.file)))


def apply_exclusions(
    folder: Path, home: Path, patterns: Sequence[str], entries: Sequence[Entry]
) -> dict[str, tuple[set[str], set[str]]]:
    """For each glob, the files that it matches, and those that it matched under another name.

    What each has matched is stored in `home`, as ids and hashes.
    """
    if not patterns:
        return {}
    stored, news, found = _read(home), {}, {}
    keys = {entry.file: _keys(folder, entry) for entry in entries}
    targets = _link_targets(folder, home, entries)
    for pattern in patterns:
        known = set(stored.get(sha256(pattern), ()))
        matched = {entry.file for entry in entries if matches(pattern, entry)}
        matched |= {file for file, name in targets.items() if compile_glob(pattern).match(name)}
        now = {keys[file][0] for file in matched} | _subtrees(pattern, entries, matched)
        others = [entry for entry in entries if entry.file not in matched]
        # While the original is still matched, another file with its id is a copy, not a move.
        lost = known - now
        moved = [entry for entry in others if not lost.isdisjoint(keys[entry.file])] if lost else []
        if new := now - known:
            new.difference_update(*(keys[entry.file] for entry in others))
        # An edit changes a file's first key, so its new path is kept as well.
        new.update(key for entry in moved for key in keys[entry.file][: 1 if entry.id else 2])
        if new := new - known:
            news[sha256(pattern)] = new
        found[pattern] = matched, {entry.file for entry in moved}
    if news:
        with suppress(OSError), storage.locked(home, "matched", wait=30):  # It may be read-only.
            stored = _read(home)
            stored |= {glob: sorted({*stored.get(glob, ()), *new}) for glob, new in news.items()}
            storage.write_text(home / FILE_NAME, json.dumps({"version": VERSION, "globs": stored}))
    return found


def _link_targets(folder: Path, home: Path, entries: Sequence[Entry]) -> dict[str, str]:
    """For each file that is reached through a link, where in `home` it really lies."""
    root, real_folder, found = os.path.join(os.path.realpath(home), ""), cache(os.path.realpath), {}
    for entry in entries:
        parent, name = os.path.split(path := os.path.join(folder, entry.file))
        real = os.path.realpath(path) if os.path.islink(path) else f"{real_folder(parent)}/{name}"
        if real.startswith(root) and real != root + entry.name:
            found[entry.file] = real.removeprefix(root)
    return found


def _read(home: Path) -> dict[str, list[str]]:
    path = home / FILE_NAME
    return read_record(path, VERSION, "globs")["globs"] if path.exists() else {}


def _keys(folder: Path, entry: Entry) -> list[str]:
    """What still names the page after a rename, and then the subtrees that it is in."""
    subtrees = [_key(entry, id) + "/" for id in entry.above]
    if entry.id:
        return [_key(entry, entry.id), *subtrees]
    path = sha256(entry.name)[:16]
    try:
        status = os.lstat(os.path.join(folder, entry.file))
    except OSError:
        return [path, path, *subtrees]
    return [f"{status.st_ino}:{status.st_size}:{status.st_mtime_ns}", path, *subtrees]


def _key(entry: Entry, id: str) -> str:
    """Excluding a folder of old copies must not exclude the synced pages."""
    return id if entry.synced else f"copy:{id}"


def _subtrees(pattern: str, entries: Sequence[Entry], matched: set[str]) -> set[str]:
    """The pages whose whole folder of children the glob covers, so children yet to come too."""
    covers = cache(lambda folder: compile_glob(pattern).match(f"{folder}/\0"))
    found = set()
    for entry in entries:
        if entry.file in matched and entry.above and covers(entry.name.rpartition("/")[0]):
            found.add(_key(entry, entry.above[0]) + "/")
        if entry.id and covers(entry.name.rpartition(" ")[0]):
            found.add(_key(entry, entry.id) + "/")
    return found
