"""The SQLite index beside the mirror: what was read, and what it depended on. No page text."""

import json
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple

from agent.errors import InputError

MIRROR = "notion"
FILE_NAME = ".notion.sqlite"
VERSION = 1
ATTACHED = -2
_SCHEMA = f"""
BEGIN;
CREATE TABLE objects (id TEXT PRIMARY KEY, kind, parent, state, stamp) WITHOUT ROWID;
CREATE TABLE pages (
    id TEXT PRIMARY KEY, file, digest, stamp, head, depends, lead, read_at, turn
) WITHOUT ROWID;
CREATE TABLE reports (id TEXT PRIMARY KEY, path, error, problems, redactions) WITHOUT ROWID;
CREATE TABLE strays (file TEXT PRIMARY KEY) WITHOUT ROWID;
CREATE TABLE facts (name TEXT PRIMARY KEY, value) WITHOUT ROWID;
PRAGMA user_version = {VERSION};
COMMIT;
"""


class Known(NamedTuple):
    """A page, database, data source or block, as an earlier sync saw it."""

    kind: str
    parent: str | None
    state: Literal["live", "absent", "deleted"]
    """Absent: never readable. Deleted: trashed, or mirrored once and then not found."""
    stamp: str = ""
    """For a block, its page's stamp when its place was found."""


@dataclass(slots=True)
class Record:
    """A page in the mirror, or the text of a file that is attached to one."""

    id: str
    file: str
    digest: str
    stamp: str
    """Its `last_edited_time`. Empty: the page is to be read again, whatever its stamp."""
    head: str
    """A hash of its path, title and properties."""
    depends: str
    """JSON: [kind, id, a hash of what the page took from that object]."""
    lead: int
    """How many of its blocks come from properties; -1 if the file cannot be given a new head.

    An attachment has ATTACHED here, the hash of its version in `head`, and in `depends` what
    its reading had to report. If it could not be read, it has no `digest` and no file.
    """
    read_at: float
    turn: int
    """Which sync read it. The lowest turns are the next in the rotation."""


@dataclass(frozen=True, slots=True)
class PageReport:
    """What the latest read of a page has to say. Never holds a secret."""

    identity: str
    path: str
    error: str = ""
    """Why the page could not be read. Its last good copy stays."""
    problems: tuple[str, ...] = ()
    """One entry for each block or property that was left out."""
    redactions: str = ""
    """Such as "1 key, 2 passwords"."""


def page_reports(folder: Path) -> list[PageReport]:
    """The pages of a corpus folder that failed, lost a block or were redacted; failures first."""
    rows = _read(folder, "SELECT * FROM reports ORDER BY error = '', path, id")
    return [PageReport(i, path, e, tuple(json.loads(p)), r) for i, path, e, p, r in rows]


def known_objects(folder: Path) -> dict[str, Known]:
    return {id: Known(*rest) for id, *rest in _read(folder, "SELECT * FROM objects")}


def mirrored_pages(folder: Path, attachments: bool = False) -> dict[str, Record]:
    rows = _read(folder, f"SELECT * FROM pages WHERE (lead = {ATTACHED}) = {int(attachments)}")
    return {row[0]: Record(*row) for row in rows}


def lineage(folder: Path) -> tuple[dict[str, str], set[str]]:
    """Each object's parent, and the objects that Notion no longer has."""
    known = known_objects(folder)
    parents = {id: entry.parent for id, entry in known.items() if entry.parent}
    return parents, {id for id, entry in known.items() if entry.state == "deleted"}


def last_synced(folder: Path) -> float | None:
    """When the latest sync that ran to its end finished, in Unix seconds; None if none has."""
    facts = dict(_read(folder, "SELECT * FROM facts"))
    return facts.get("synced_at", facts.get("finished_at"))


def withheld_pages(folder: Path) -> set[str]:
    """Pages that must not be used in any copy, though a file of theirs may still be there."""
    return set(json.loads(dict(_read(folder, "SELECT * FROM facts")).get("withheld", "[]")))


def _read(folder: Path, statement: str) -> Iterator[Any]:
    if (folder / FILE_NAME).exists():
        with _connect(folder) as (db, version):
            yield from db.execute(statement) if version else ()


@contextmanager
def _connect(folder: Path) -> Iterator[tuple[sqlite3.Connection, int]]:
    path = folder / FILE_NAME
    try:
        with closing(sqlite3.connect(path, timeout=30)) as db:
            [version] = db.execute("PRAGMA user_version").fetchone()
            if version not in (0, VERSION):
                raise InputError(
                    f"{path} is from another version of hldp-agent. Upgrade to use it."
                )
            yield db, version
    except sqlite3.OperationalError as error:
        raise OSError(f"{path}: {error}") from None
    except sqlite3.DatabaseError as error:
        raise InputError(
            f"{path} is damaged ({error}). Delete it and {folder / MIRROR}, then run `sync`."
        ) from None


@contextmanager
def open_index(folder: Path) -> Iterator["Index"]:
    """For the holder of the corpus lock."""
    with _connect(folder) as (db, version):
        if not version:
            db.executescript(_SCHEMA)
        # The log makes a commit for each page cheap. Without it, a read-only copy can be read.
        db.executescript("PRAGMA journal_mode=WAL; PRAGMA synchronous=1; PRAGMA secure_delete=1")
        try:
            yield Index(db)
        finally:
            with suppress(sqlite3.OperationalError):
                db.executescript("PRAGMA busy_timeout=0; PRAGMA journal_mode=DELETE")


class Index:
    """Each method is one transaction."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def fact(self, name: str, default: Any) -> Any:
        row = self._db.execute("SELECT value FROM facts WHERE name = ?", [name]).fetchone()
        return row[0] if row else default

    def set_facts(self, **facts: str | float) -> None:
        with self._db:
            self._db.executemany("REPLACE INTO facts VALUES (?, ?)", facts.items())

    def remember(self, objects: Iterable[tuple[str, Known]]) -> None:
        with self._db:
            rows = ((id, *known) for id, known in objects)
            self._db.executemany("REPLACE INTO objects VALUES (?, ?, ?, ?, ?)", rows)

    def expire_all(self) -> None:
        with self._db:
            self._db.execute("UPDATE pages SET stamp = ''")

    def save(self, record: Record, replaced: str | None = None) -> None:
        """Record a page, whose file is then no stray. The file it had before becomes one."""
        with self._db:
            self._db.execute(f"REPLACE INTO pages VALUES ({','.join('?' * 9)})", astuple(record))
            self._db.execute("DELETE FROM strays WHERE file = ?", [record.file])
            if replaced:
                self._db.execute("REPLACE INTO strays VALUES (?)", [replaced])

    def drop(self, id: str) -> None:
        with self._db:
            self._db.execute("REPLACE INTO strays SELECT file FROM pages WHERE id = ?", [id])
            self._db.execute("DELETE FROM pages WHERE id = ?", [id])
            self._db.execute("DELETE FROM reports WHERE id = ?", [id])

    def report(self, report: PageReport) -> None:
        with self._db:
            self._db.execute("DELETE FROM reports WHERE id = ?", [report.identity])
            if report.error or report.problems or report.redactions:
                id, path, error, problems, redactions = astuple(report)
                row = id, path, error, json.dumps(problems), redactions
                self._db.execute("INSERT INTO reports VALUES (?, ?, ?, ?, ?)", row)

    def strays(self) -> list[str]:
        """Files that sync wrote, or was about to write, and that no page owns."""
        return [file for [file] in self._db.execute("SELECT file FROM strays")]

    def set_stray(self, file: str, stray: bool) -> None:
        with self._db:
            change = (
                "REPLACE INTO strays VALUES (?)" if stray else "DELETE FROM strays WHERE file=?"
            )
            self._db.execute(change, [file])
