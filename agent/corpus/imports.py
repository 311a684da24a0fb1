"""The folders under imported/: the record that each holds, and which one an import replaces."""

import itertools
import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path

from agent import storage
from agent.corpus.exclusions import read_record
from agent.corpus.listing import IMPORT_RECORD, IMPORT_VERSION
from agent.corpus.naming import safe_name
from agent.hashing import sha256
from agent.sources.ids import is_attachment
from agent.sources.tree import name_and_id

SAME_SHARE = 0.8
_SECOND_DOWNLOAD = re.compile(r"\(\d+\)$| copy(?: \d+)?$", re.I)
_COPY = re.compile(r"(?: ?\(\d+\)|(?: -)? copy(?: \d+)?| \d+)+$", re.I)


@dataclass(slots=True)
class ImportRecord:
    """Stored in an import's folder. It holds hashes and ids, so it says nothing of a page."""

    root: str
    """A Notion id, or for plain Markdown a hash of where it came from."""
    roots: list[str] = field(default_factory=list)
    """A sample of the root pages of its export. Empty for plain Markdown."""
    files: list[str] = field(default_factory=list)
    """Hashes of the paths that the import wrote. Other files in its folder are left alone."""
    parents: dict[str, str] = field(default_factory=dict)
    links: dict[str, list[str]] = field(default_factory=dict)
    """For each page, the pages whose titles it shows. Version 0.1.0 did not store these."""

    def save(self, folder: Path) -> None:
        text = json.dumps({"version": IMPORT_VERSION, **asdict(self)})
        storage.write_text(folder / IMPORT_RECORD, text)

    def written(self, folder: Path) -> dict[str, Path]:
        hashes, paths = set(self.files), sorted(folder.rglob("*"))
        names = ((path.relative_to(folder).as_posix(), path) for path in paths)
        return {name: path for name, path in names if sha256(name) in hashes and path.is_file()}

    def is_replaced(self, ids: set[str], roots: list[str]) -> bool:
        """By an export that holds its root, or a newer export of the same workspace without it."""
        shared = len(ids.intersection(self.roots))
        return self.root in ids or (len(roots) > 1 and shared * 2 >= len(self.roots) > 0)


def earlier_imports(imported: Path) -> dict[Path, ImportRecord]:
    return {
        path.parent: ImportRecord(
            **read_record(path, IMPORT_VERSION, "root", "roots", "files", "parents"),
            links=json.loads(path.read_bytes()).get("links", {}),
        )
        for path in sorted(imported.glob(f"*/{IMPORT_RECORD}"))
    }


def numbered(name: str) -> Iterator[str]:
    return itertools.chain([name], (f"{name} {number}" for number in itertools.count(2)))


def markdown_folder(
    imported: Path,
    root: str,
    name: str,
    texts: Mapping[str, str],
    earlier: dict[Path, ImportRecord],
) -> tuple[Path, list[Path]]:
    """The folder for pages without ids, and the other folders that may hold the same pages.

    A guess may keep a forgotten page out, but only near certainty may replace an import.
    """
    name = safe_name(name)
    base = _COPY.sub("", name) or name
    same = [folder for folder, record in earlier.items() if record.root == root]
    kin = [imported / base] * (base != name)
    share = SAME_SHARE if _SECOND_DOWNLOAD.search(name) else 1
    for folder, record in earlier.items():
        if record.roots or _COPY.sub("", folder.name).casefold() != base.casefold():
            continue
        written = record.written(folder).items()
        old = {
            file: path for file, path in written if not is_attachment(name_and_id(file)[1] or "")
        }
        alike = sum(texts.get(f, "").encode() == path.read_bytes() for f, path in old.items())
        kin += [folder] * bool(alike)
        if alike and alike >= share * len(old) and old.keys() <= texts.keys():
            same.append(folder)
    free = (imported / option for option in numbered(name) if not (imported / option).exists())
    return same[0] if same else next(free), kin


def clear(folder: Path, earlier: ImportRecord, record: ImportRecord, kept: set[Path]) -> list[Path]:
    """Delete what the earlier import wrote and this one did not, and return those files."""
    dropped = [path for path in earlier.written(folder).values() if path not in kept]
    for path in dropped:
        path.unlink()
    if record.files:
        record.save(folder)
    else:
        (folder / IMPORT_RECORD).unlink(missing_ok=True)
    remove_empty_folders(folder)
    return dropped


def remove_empty_folders(folder: Path) -> None:
    for path in [*sorted(folder.rglob("*/"), reverse=True), folder]:
        with suppress(OSError):
            path.rmdir()
