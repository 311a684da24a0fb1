"""The writer's questions, kept by passage hash so that a night pays only for what changed."""

import json
import re
import sqlite3
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from agent.runs import cache
from agent.storage import portable

VERSION = 1
Pairs = Sequence[tuple[str, str]]


def _connect(file: Path) -> sqlite3.Connection:
    db = sqlite3.connect(file, timeout=60)
    db.executescript(
        f"""PRAGMA secure_delete = ON; PRAGMA user_version = {VERSION};
        CREATE TABLE IF NOT EXISTS questions (
            corpus, writer, passage, page, pairs, PRIMARY KEY (corpus, writer, passage));
        SELECT count(pairs), count(DISTINCT corpus) FROM questions"""  # Damage shows at once.
    )
    return db


class QuestionCache:
    def __init__(self, output: Path, corpus: Path) -> None:
        file = cache.written_questions(output)
        file.parent.mkdir(parents=True, exist_ok=True)
        self.corpus = portable(corpus, output)
        try:
            self._db = _connect(file)
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorcode not in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
                raise OSError(f"{file}: {error}") from None
            file.unlink()  # It is only a cache.
            self._db = _connect(file)

    def close(self) -> None:
        self._db.close()

    def is_empty(self) -> bool:
        sql = "SELECT 1 FROM questions WHERE corpus = ?"
        return not self._db.execute(sql, [self.corpus]).fetchone()

    def by(self, writer: str) -> dict[str, Pairs]:
        sql = "SELECT passage, pairs FROM questions WHERE corpus = ? AND writer = ?"
        rows = self._db.execute(sql, (self.corpus, writer))
        return {passage: [(q, a) for q, a in json.loads(pairs)] for passage, pairs in rows}

    def add(self, writer: str, rows: Iterable[tuple[str, str, Pairs]]) -> None:
        """Each row is a passage's hash, its page's identity, and its questions."""
        values = [
            (self.corpus, writer, passage, page, json.dumps(pairs, ensure_ascii=False))
            for passage, page, pairs in rows
        ]
        with self._db:
            self._db.executemany("REPLACE INTO questions VALUES (?, ?, ?, ?, ?)", values)

    def drop_mentions(self, name: re.Pattern[str]) -> None:
        self._db.create_function("mentions", 1, lambda pairs: bool(name.search(pairs)))
        with self._db:
            self._db.execute("DELETE FROM questions WHERE mentions(pairs)")

    def keep(self, column: str, values: Collection[str]) -> None:
        """Delete the rows whose `passage` or `page` is not among `values`."""
        with self._db:
            self._db.execute(
                f"DELETE FROM questions WHERE corpus = ? AND {column} NOT IN "
                "(SELECT value FROM json_each(?))",
                (self.corpus, json.dumps(list(values))),
            )
