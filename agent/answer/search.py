"""A full-text index of a corpus's passages, which follows the files as they change."""

import math
import re
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path

from agent.config import Config
from agent.corpus.listing import CorpusFile, list_files
from agent.corpus.reading import read_file
from agent.errors import InputError
from agent.lessons.passages import passages_of
from agent.runs import cache
from agent.words import terms

VERSION = 1
AROUND = 0.8
_MOST_MATCHES = 5000
"""Ranking costs time for each match, and a term that is in more passages says little anyway."""
_SCHEMA = """
PRAGMA secure_delete = ON;
CREATE TABLE IF NOT EXISTS pages (identity TEXT PRIMARY KEY, stamp, file, title, first, last);
CREATE VIRTUAL TABLE IF NOT EXISTS passages USING fts5(
    terms, around, text UNINDEXED, identity UNINDEXED, tokenize = porter
);
"""


@dataclass(frozen=True)
class Hit:
    text: str
    around: str
    """The terms of its title, its heading and what it leans on."""
    identity: str
    title: str
    file: str
    query_terms: Mapping[str, tuple[float, float]]
    """Each one's rarity in the corpus, and 1 if the passage has it, `AROUND` if nearly, or 0."""

    @property
    def coverage(self) -> float:
        return sum(rarity * found for rarity, found in self.query_terms.values())

    @property
    def url(self) -> str | None:
        return notion_url(self.identity)


def notion_url(identity: str) -> str | None:
    return f"https://www.notion.so/{identity}" if re.fullmatch("[0-9a-f]{32}", identity) else None


def index_file(output: Path, corpus: Path) -> Path:
    return cache.search_index(output, corpus, VERSION)


@contextmanager
def open_search(corpus: Path, config: Config) -> Iterator["Search"]:
    """The index, brought up to date."""
    file = index_file(config.training.output_dir, corpus)
    file.parent.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(file, timeout=600)) as db:
        db.executescript(_SCHEMA)
        search = Search(db, corpus, config)
        search.update()
        yield search


class Search:
    def __init__(self, db: sqlite3.Connection, corpus: Path, config: Config) -> None:
        self._db, self.corpus, self._config = db, corpus, config

    def update(self) -> None:
        """Read only the files that changed."""
        files = {f.identity: f for f in list_files(self.corpus, self._config) if f.weight > 0}
        stamps = {}
        for identity, file in files.items():
            with suppress(OSError):  # A sync is replacing it.
                stamps[identity] = file.stamp()
        with self._db as db:
            db.execute("BEGIN IMMEDIATE")
            known = {
                row[0]: row[1:]
                for row in db.execute("SELECT identity, stamp, first, last FROM pages")
            }
            for identity, (stamp, first, last) in known.items():
                if stamps.get(identity) != stamp:
                    db.execute("DELETE FROM passages WHERE rowid BETWEEN ? AND ?", (first, last))
                    db.execute("DELETE FROM pages WHERE identity = ?", [identity])
            for identity, stamp in stamps.items():
                if identity not in known or known[identity][0] != stamp:
                    with suppress(InputError):  # `train` names an unreadable file.
                        self._add(files[identity], stamp)
            if known.keys() - stamps.keys():
                # Until the index is merged, it still holds the words of deleted rows.
                db.execute("INSERT INTO passages (passages) VALUES ('optimize')")

    def _size(self) -> int:
        row = self._db.execute("SELECT rowid FROM passages ORDER BY rowid DESC LIMIT 1").fetchone()
        return row[0] if row else 0

    def _add(self, file: CorpusFile, stamp: str) -> None:
        page, first = read_file(file, self._config).page, self._size() + 1
        rows = [
            (
                at,
                " ".join(terms(passage.text)),
                " ".join(terms(f"{passage.setting} {passage.before}")),
                passage.text,
                file.identity,
            )
            for at, passage in enumerate(passages_of(page), first)
        ]
        columns = "rowid, terms, around, text, identity"
        self._db.executemany(f"INSERT INTO passages ({columns}) VALUES (?, ?, ?, ?, ?)", rows)
        record = (file.identity, stamp, file.file, page.title, first, first + len(rows) - 1)
        self._db.execute("INSERT INTO pages VALUES (?, ?, ?, ?, ?, ?)", record)

    def page_count(self) -> int:
        return self._db.execute("SELECT count(*) FROM pages").fetchone()[0]

    def titled(self, part: str, count: int) -> list[tuple[str, str]]:
        """Identity and title of pages that have `part` in their title."""
        sql = "SELECT identity, title FROM pages WHERE instr(lower(title), ?) ORDER BY file LIMIT ?"
        return self._db.execute(sql, (part.lower(), count)).fetchall()

    def find(self, query: str, count: int, judged_by: str | None = None) -> list[Hit]:
        """The best passages for `query`. Their `query_terms` are `judged_by`'s, if given."""
        counts = self._counts(query)
        present = sorted(filter(counts.get, counts), key=counts.__getitem__)
        totals = accumulate(counts[term] for term in present)
        rare = [term for term, total in zip(present, totals, strict=True) if total < _MOST_MATCHES]
        # With only common words, rank the first passages that have the two rarest.
        match = " OR ".join(map(_quoted, rare)) or " ".join(map(_quoted, present[:2]))
        if not match:
            return []
        ranked = self._db.execute(
            "SELECT id FROM (SELECT rowid AS id, bm25(passages, 1, 0.4) AS score FROM passages "
            "WHERE passages MATCH ? LIMIT ?) ORDER BY score LIMIT ?",
            (match, _MOST_MATCHES, count if rare == present else 3 * count),
        )
        hits = {row: self._hit(row, counts) for [row] in ranked.fetchall()}
        rows = list(hits)
        if rare != present:  # The common terms now get their say.
            rows = sorted(rows, key=lambda row: -hits[row].coverage)[:count]
        if judged_by is None:
            return [hits[row] for row in rows]
        counts = self._counts(judged_by)
        return [self._hit(row, counts) for row in rows]

    def _counts(self, query: str) -> dict[str, int]:
        """How many passages have each of the query's terms, counted up to the limit."""
        sql = "SELECT count(*) FROM (SELECT 1 FROM passages WHERE passages MATCH ? LIMIT ?)"
        return {
            term: self._db.execute(sql, (_quoted(term), _MOST_MATCHES)).fetchone()[0]
            for term in list(dict.fromkeys(terms(query)))[:32]
        }

    def _hit(self, row: int, counts: Mapping[str, int]) -> Hit:
        def has(match: str) -> bool:
            sql = "SELECT 1 FROM passages WHERE passages MATCH ? AND rowid = ?"
            return bool(self._db.execute(sql, (match, row)).fetchone())

        size, query_terms = self._size(), {}
        for term, count in counts.items():
            found = count and has(_quoted(term)) and (has(f"terms: {_quoted(term)}") or AROUND)
            query_terms[term] = (math.log(1 + size / max(1, count)), float(found))
        text, around, identity, title, file = self._db.execute(
            "SELECT text, around, identity, title, file FROM passages JOIN pages USING (identity) "
            "WHERE passages.rowid = ?",
            [row],
        ).fetchone()
        return Hit(text, around, identity, title, file, query_terms)


def _quoted(term: str) -> str:
    """Terms hold only letters and digits, and quotes keep the likes of NEAR from being syntax."""
    return f'"{term}"'
