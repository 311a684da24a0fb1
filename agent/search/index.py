"""One SQLite file of a corpus's sections, which follows the pages as they change."""

import re
import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from agent.config import Config
from agent.corpus.listing import CorpusFile, list_files
from agent.corpus.reading import read_file
from agent.errors import InputError
from agent.hashing import digest
from agent.hldp import Page
from agent.redact.pages import RULES_VERSION
from agent.runs import cache
from agent.search import keywords, tables, vectors
from agent.search.sections import sections_of
from agent.words import is_function_word

VERSION = 2
_PAGES_A_COMMIT = 500
_SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE state (model, generation, purge_due);
INSERT INTO state VALUES (NULL, 0, 0);
CREATE TABLE pages (
    id INTEGER PRIMARY KEY, identity UNIQUE, stamp, file, error, title, path, standing
);
CREATE TABLE texts (page INTEGER PRIMARY KEY, text);
CREATE TABLE sections (id INTEGER PRIMARY KEY, page, digest, pending, heading, text);
CREATE INDEX section_pages ON sections (page);
CREATE INDEX section_digests ON sections (digest);
CREATE INDEX pending_sections ON sections (id) WHERE pending;
{keywords.SCHEMA}
{vectors.SCHEMA}
{tables.SCHEMA}
PRAGMA user_version = {VERSION};
COMMIT;
"""
_OUTDATED = (
    r"archived?|deprecated|obsolete|outdated|superseded|已?归档|已?废弃|已过期|旧版|アーカイブ"
)
# In a title the word has to be a mark: "How to archive mail" is no archive.
_MARKED_OUTDATED = re.compile(
    rf"(?i)(?:^|[/(\[（【]|[-–—] )[^\w/]*(?:{_OUTDATED}"
    rf"|old)(?: pages| docs| \d{{4}})?\s*(?:$|[/)\]）】:：])"
)


@dataclass(frozen=True)
class IndexedSection:
    id: int
    identity: str
    file: str
    title: str
    path: str
    standing: int
    """1 for a high-quality page, -1 for an archived one, else 0."""
    heading: str
    text: str


@contextmanager
def open_index(folder: Path, config: Config) -> Iterator["SearchIndex"]:
    """The index as it was left. `update` brings it up to date."""
    output = config.training.output_dir
    file = cache.search_index(output, folder, VERSION)
    file.parent.mkdir(parents=True, exist_ok=True)
    for other in set(cache.search_indexes(output, folder)) - {file}:
        other.unlink(missing_ok=True)
    try:
        try:
            db = _connect(file)
        except sqlite3.DatabaseError as error:
            if isinstance(error, sqlite3.OperationalError):
                raise
            file.unlink()  # It is damaged, and the pages hold all that it did.
            db = _connect(file)
        with closing(db):
            yield SearchIndex(db, folder, config)
    except sqlite3.OperationalError as error:
        raise OSError(f"{file}: {error}") from None
    except sqlite3.DatabaseError:
        file.unlink(missing_ok=True)
        raise OSError(f"{file} was damaged, and will be rebuilt. Try again") from None


def purge_index(folder: Path, config: Config) -> None:
    """Drop removed and edited-out text from the index, if there is one."""
    output = config.training.output_dir
    if cache.search_index(output, folder, VERSION).exists():
        with open_index(folder, config) as index:
            index.update(add=False)
    else:
        delete_index(output, folder)


def delete_index(output: Path, folder: Path) -> None:
    for file in cache.search_indexes(output, folder):
        file.unlink(missing_ok=True)
        Path(f"{file}-journal").unlink(missing_ok=True)


def _connect(file: Path) -> sqlite3.Connection:
    db = sqlite3.connect(file, timeout=600)
    try:
        db.executescript("PRAGMA secure_delete = ON; PRAGMA cache_size = -65536")
        if not db.execute("PRAGMA user_version").fetchone()[0]:
            with suppress(sqlite3.OperationalError), db:  # Another process made it meanwhile.
                db.executescript(_SCHEMA)
        db.execute("SELECT * FROM state")
    except BaseException:
        db.close()
        raise
    return db


def _standing(page: Page) -> int:
    properties = {name.casefold(): value for name, value in page.properties}
    states = [properties.get(name, "") for name in ("status", "状态")]
    marked = any(map(_MARKED_OUTDATED.search, [page.path, *states]))
    return -1 if marked or properties.get("archived") == "Yes" else int(page.high_quality)


class SearchIndex:
    def __init__(self, db: sqlite3.Connection, folder: Path, config: Config) -> None:
        self.db, self.folder, self._config = db, folder, config
        self._top_stems: tuple[int, set[str]] = -1, set()
        self.listing_seconds = 0.0
        self.files: dict[str, CorpusFile] = {}
        """The pages that the last `update` found, by identity."""

    def update(self, add: bool = True) -> None:
        """Read the files that changed, and without `add` no new ones. A crash loses little."""
        started = time.monotonic()
        files = {f.identity: f for f in list_files(self.folder, self._config) if f.weight > 0}
        self.files, stamps = files, {}
        for identity, file in files.items():
            with suppress(OSError):  # A sync is replacing it.
                stamps[identity] = f"{RULES_VERSION} {file.stamp()}"
        known = dict(self.db.execute("SELECT identity, stamp FROM pages"))
        self.listing_seconds = time.monotonic() - started
        due = [identity for identity in known if stamps.get(identity) != known[identity]]
        due += [identity for identity in stamps if add and identity not in known]
        for start in range(0, len(due), _PAGES_A_COMMIT):
            with self.db as db:
                db.execute("UPDATE state SET generation = generation + 1")
                for identity in due[start : start + _PAGES_A_COMMIT]:
                    self._remove(identity)
                    if identity in stamps:
                        self._add(files[identity], stamps[identity])
        if self.db.execute("SELECT purge_due FROM state").fetchone()[0]:
            with self.db as db:
                db.execute("DELETE FROM vectors WHERE digest NOT IN (SELECT digest FROM sections)")
                # Until it is merged, the keyword index still holds the words of deleted rows.
                db.execute("INSERT INTO keywords (keywords) VALUES ('optimize')")
                db.execute("UPDATE state SET purge_due = 0")

    def _remove(self, identity: str) -> None:
        db = self.db
        for page in db.execute("SELECT id FROM pages WHERE identity = ?", [identity]).fetchall():
            for section in db.execute("SELECT id FROM sections WHERE page = ?", page).fetchall():
                db.execute("DELETE FROM keywords WHERE rowid = ?", section)
            db.execute("DELETE FROM sections WHERE page = ?", page)
            db.execute("DELETE FROM rows WHERE page = ?", page)
            db.execute("DELETE FROM texts WHERE page = ?", page)
            db.execute("DELETE FROM pages WHERE id = ?", page)
            db.execute("UPDATE state SET purge_due = 1")

    def _add(self, file: CorpusFile, stamp: str) -> None:
        identity, name = (s.encode(errors="replace").decode() for s in (file.identity, file.file))
        sql = "INSERT INTO pages VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)"
        try:
            page = read_file(file, self._config).page
        except InputError as error:
            self.db.execute(sql, (identity, stamp, name, str(error), "", "", 0))
            return
        row = (identity, stamp, name, None, page.title, page.path, _standing(page))
        id = self.db.execute(sql, row).lastrowid
        lines = [page.title, *map(": ".join, page.properties), *(b.text for b in page.walk())]
        self.db.execute("INSERT INTO texts VALUES (?, ?)", (id, "\n".join(lines)))
        rows = [(id, *row) for row in tables.rows_of(page, identity)]
        self.db.executemany("INSERT INTO rows VALUES (?, ?, ?, ?, ?)", rows)
        parent = "".join(page.path.split("/")[2:-1][-1:])
        for section in sections_of(page):
            key = digest(vectors.embedded_text(page.title, section.heading, section.text))
            rowid = self.db.execute(
                "INSERT INTO sections VALUES (NULL, ?1, ?2, "
                "NOT EXISTS (SELECT 1 FROM vectors WHERE digest = ?2), ?3, ?4)",
                (id, key, section.heading, section.text),
            ).lastrowid
            above = f"{parent[:200]} {page.title[:200]} {section.heading}"
            self.db.execute(
                "INSERT INTO keywords (rowid, text, heading) VALUES (?, ?, ?)",
                (rowid, keywords.indexed(section.text), keywords.indexed(above)),
            )

    def generation(self) -> int:
        """Rises with every change to the pages."""
        return int(self.db.execute("SELECT generation FROM state").fetchone()[0])

    def page_count(self) -> int:
        return int(self.db.execute("SELECT count(*) FROM pages WHERE error IS NULL").fetchone()[0])

    def section_count(self) -> int:
        """Roughly: ids are not reused below the highest."""
        return self.db.execute("SELECT max(id) FROM sections").fetchone()[0] or 0

    def top_stems(self) -> set[str]:
        """Of the titles of pages with no page above them, which tend to bear the company's name."""
        if self._top_stems[0] != (generation := self.generation()):
            sql = "SELECT title FROM pages WHERE NOT instr(substr(path, 8), '/') LIMIT 200"
            titles = " ".join(title[:200] for [title] in self.db.execute(sql))
            self._top_stems = generation, set(keywords.stems(titles))
        return self._top_stems[1]

    def is_company_name(self, name: str) -> bool:
        """It is in a top page's title, and most pages of some length mention it."""
        if self.top_stems().isdisjoint(keywords.stems(name)):
            return False
        sample = "SELECT text FROM texts WHERE length(text) > 300 LIMIT 200"
        sql = f"SELECT count(*) >= 20 AND avg(instr(text, ?) > 0) > 0.6 FROM ({sample})"
        return bool(self.db.execute(sql, [name]).fetchone()[0])

    def unreadable(self) -> list[tuple[str, str]]:
        """Each file that could not be read, and why."""
        return self.db.execute("SELECT file, error FROM pages WHERE error NOT NULL").fetchall()

    def sections(self, ids: Sequence[int]) -> list[IndexedSection]:
        return [section for id in ids for section in self._sections("sections.id = ?", id)]

    def page_sections(self, identity: str) -> list[IndexedSection]:
        return self._sections("identity = ? ORDER BY sections.id LIMIT 200", identity)

    def _sections(self, condition: str, value: object) -> list[IndexedSection]:
        rows = self.db.execute(
            "SELECT sections.id, identity, file, title, path, standing, heading, text "
            f"FROM sections JOIN pages ON page = pages.id WHERE {condition}",
            [value],
        )
        return [IndexedSection(*row) for row in rows]

    def pages_containing(
        self, query: str, offset: int, count: int
    ) -> tuple[int, list[tuple[str, str, str]]]:
        """How many pages hold each word of `query`, and some of them: identity, title, excerpt.

        Parts of words count. Case does not, but for the likes of "IT" and "May".
        """
        words, conditions, values = query.split()[:8], ["1"], []
        for word in words:
            if is_function_word(word) and not word.islower():
                conditions.append("instr(text, ?)")
                values.append(word)
                continue
            # LIKE ignores the case of ASCII letters only.
            casings = {word} if word.isascii() else {word, word.lower(), word.upper(), word.title()}
            conditions.append(
                "({})".format(" OR ".join(["text LIKE ? ESCAPE '\\'"] * len(casings)))
            )
            values += ["%" + re.sub(r"([%_\\])", r"\\\1", casing) + "%" for casing in casings]
        found = self.db.execute(
            "SELECT id, identity, title FROM pages JOIN texts ON page = id WHERE "
            f"{' AND '.join(conditions)} ORDER BY instr(lower(title), ?) = 0, file",
            [*values, query.strip().lower()],
        ).fetchall()
        return len(found), [
            (identity, title, self._excerpt(id, words))
            for id, identity, title in found[offset : offset + count]
        ]

    def _excerpt(self, page: int, words: Sequence[str]) -> str:
        if not words:
            return ""
        [text] = self.db.execute("SELECT text FROM texts WHERE page = ?", [page]).fetchone()
        body, word = text.partition("\n")[2], re.escape(words[0])
        match = re.search(word, body) or re.search(word, body, re.IGNORECASE)
        start = max(0, match.start() - 60) if match else 0
        return "…" * bool(start) + " ".join(body[start : start + 200].split())
