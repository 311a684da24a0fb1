"""The vector index. Only each vector's signs stay in memory; they shortlist the rows to score."""

import sqlite3
import time
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from agent.search.sections import with_short_addresses

SCHEMA = """
CREATE TABLE vectors (id INTEGER PRIMARY KEY AUTOINCREMENT, digest UNIQUE, signs, vector);
CREATE INDEX vector_signs ON vectors (id, signs);
"""
Vectors = NDArray[np.float32]
Embed = Callable[[Sequence[str]], Vectors]
"""Gives a row of length 1 for each text."""

_SHORTLIST = 2000


def embedded_text(title: str, heading: str, text: str) -> str:
    """What the models read of a section."""
    return f"{' > '.join(filter(None, (title[:200], heading)))}\n{with_short_addresses(text)}"


def _signs(vectors: Vectors) -> NDArray[np.uint8]:
    return np.packbits(np.pad(vectors > 0, ((0, 0), (0, -vectors.shape[1] % 64))), axis=1)


class VectorIndex:
    def __init__(self, db: sqlite3.Connection, model: str, embed: Embed) -> None:
        self._db, self._embed = db, embed
        self._ids = np.empty(0, np.int64)
        self._signs = np.empty((0, 0), np.uint64)
        if db.execute("SELECT model FROM state").fetchone() != (model,):
            with db:
                db.execute("DELETE FROM vectors")
                db.execute("UPDATE sections SET pending = 1")
                db.execute("UPDATE state SET model = ?", [model])

    def pending(self) -> int:
        return int(self._db.execute("SELECT count(*) FROM sections WHERE pending").fetchone()[0])

    def fill(self, seconds: float) -> int:
        """Embed sections that have no vector, the newest first. Gives how many remain."""
        # A large batch wastes less on padding, and a small one keeps a question waiting less.
        deadline, batch = time.monotonic() + seconds, int(np.clip(16 * seconds, 8, 256))
        sql = (
            "SELECT digest, title, heading, sections.text FROM "
            "sections JOIN pages ON page = pages.id "
            "WHERE pending ORDER BY sections.id DESC LIMIT ?"
        )
        while time.monotonic() < deadline and (rows := self._db.execute(sql, [batch]).fetchall()):
            texts = {digest: embedded_text(*section) for digest, *section in rows}
            vectors = self._embed(list(texts.values()))
            scaled = np.rint(vectors * 127 / np.abs(vectors).max(1, keepdims=True)).astype(np.int8)
            with self._db as db:
                for digest, signs, vector in zip(texts, _signs(vectors), scaled, strict=True):
                    # The section may have been removed meanwhile, and must then leave no vector.
                    done = db.execute("UPDATE sections SET pending = 0 WHERE digest = ?", [digest])
                    if done.rowcount:
                        row = (digest, signs.tobytes(), vector.tobytes())
                        db.execute("INSERT OR IGNORE INTO vectors VALUES (NULL, ?, ?, ?)", row)
        return self.pending()

    def ranked(self, query: Vectors, count: int) -> list[int]:
        """The ids of the nearest sections."""
        self._load_new()
        ids = self._ids
        if len(ids) > _SHORTLIST:
            distances = np.zeros(len(ids), np.uint16)
            for column, word in zip(
                self._signs, _signs(query[None]).view(np.uint64)[0], strict=True
            ):
                distances += np.bitwise_count(column ^ word)
            ids = ids[np.argpartition(distances, _SHORTLIST)[:_SHORTLIST]]
        rows = self._db.execute(
            "SELECT digest, vector FROM vectors WHERE id IN (SELECT value FROM json_each(?))",
            [str(ids.tolist())],
        ).fetchall()
        nearest = np.argsort(-_cosines([vector for _, vector in rows], query))[:count]
        sql = "SELECT id FROM sections WHERE digest = ? LIMIT 1"
        return [id for at in nearest for [id] in self._db.execute(sql, [rows[at][0]])]

    def similarities(self, query: Vectors, sections: Sequence[int]) -> dict[int, float]:
        """The cosine of each of `sections` that has its vector."""
        rows = self._db.execute(
            "SELECT sections.id, vector FROM sections JOIN vectors USING (digest) "
            "WHERE sections.id IN (SELECT value FROM json_each(?))",
            [str(list(sections))],
        ).fetchall()
        cosines = _cosines([vector for _, vector in rows], query)
        return {id: float(cosine) for (id, _), cosine in zip(rows, cosines, strict=True)}

    def _load_new(self) -> None:
        """Ids are never used twice, so a deleted vector only wastes a place on a shortlist."""
        rows = self._db.execute(
            "SELECT id, signs FROM vectors INDEXED BY vector_signs WHERE id > ? ORDER BY id",
            [int(self._ids[-1]) if len(self._ids) else 0],
        ).fetchall()
        if rows:
            words = np.frombuffer(b"".join(signs for _, signs in rows), np.uint64)
            new = words.reshape(len(rows), -1).T
            self._signs = np.hstack([self._signs, new]) if len(self._ids) else new.copy()
            self._ids = np.append(self._ids, [id for id, _ in rows])


def _cosines(stored: Sequence[bytes], query: Vectors) -> Vectors:
    rows = np.frombuffer(b"".join(stored), np.int8).reshape(-1, len(query)).astype(np.float32)
    cosines: Vectors = np.einsum("ij,j", rows, query) / np.sqrt(np.einsum("ij,ij->i", rows, rows))
    return cosines
