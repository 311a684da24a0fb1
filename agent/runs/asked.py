"""The questions that the pages did not answer: those refused, and those marked wrong."""

import json
import sqlite3
import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from agent.errors import AgentError, InputError
from agent.storage import portable
from agent.words import contains, terms, units

MOST_STORED = 1000
_SCHEMA = """
PRAGMA secure_delete = ON;
CREATE TABLE IF NOT EXISTS asked (
    id INTEGER PRIMARY KEY AUTOINCREMENT, at, times, corpus, question UNIQUE, answer, pages,
    wrong, note, expected
);
"""


@contextmanager
def _opened(output: Path, create: bool = False) -> Iterator[sqlite3.Connection]:
    file = output / "daemon" / "questions.sqlite"
    if create:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.touch(0o600)
    try:
        with closing(sqlite3.connect(file if file.exists() else ":memory:", timeout=60)) as db, db:
            db.row_factory = sqlite3.Row
            db.executescript(_SCHEMA)
            yield db
    except sqlite3.DatabaseError as error:
        raise AgentError(
            f"Cannot use {file}: {error}. Check the disk. If the file is damaged, delete it: "
            "it holds the unanswered questions, and those that you added to the exam."
        ) from None


def record_question(
    output: Path,
    corpus: Path,
    question: str,
    wrong_answer: str | None = None,
    pages: Sequence[str] = (),
    note: str = "",
) -> None:
    """Store a refused question, or a wrong answer with the identities of its sources."""
    with _opened(output, create=True) as db:
        db.execute(
            "INSERT INTO asked VALUES (NULL, :at, 1, :corpus, :question, '', '[]', 0, '', NULL) "
            "ON CONFLICT (question) DO UPDATE SET at = :at, times = times + 1",
            {"at": time.time(), "corpus": portable(corpus, output), "question": question},
        )
        if wrong_answer is not None:
            db.execute(
                "UPDATE asked SET wrong = 1, corpus = ?, answer = ?, pages = ?, "
                "note = coalesce(nullif(?, ''), note) WHERE question = ?",
                (portable(corpus, output), wrong_answer, json.dumps(pages), note, question),
            )
        db.execute(
            "DELETE FROM asked WHERE id IN (SELECT id FROM asked WHERE expected IS NULL "
            "ORDER BY wrong DESC, at DESC LIMIT -1 OFFSET ?)",
            [MOST_STORED],
        )


def stored_questions(output: Path) -> list[dict[str, Any]]:
    """Newest first."""
    columns = "id, at, times, question, answer, wrong, note, expected"
    with _opened(output) as db:
        rows = db.execute(f"SELECT {columns} FROM asked ORDER BY at DESC")
        return [{**row, "wrong": bool(row["wrong"])} for row in rows]


def add_to_exam(output: Path, id: int, expected: str) -> None:
    if not units(expected):
        raise InputError("The right answer needs a word or a number. Type it, and add it again.")
    with _opened(output) as db:
        sql = "UPDATE asked SET expected = ?, answer = '', note = '' WHERE id = ?"
        if not db.execute(sql, (expected.strip(), id)).rowcount:
            raise InputError("That question is no longer stored. Reload the list.")


def added_questions(output: Path) -> list[tuple[str, str]]:
    """Each question that the owner added to the exam, and its right answer."""
    with _opened(output) as db:
        sql = "SELECT question, expected FROM asked WHERE expected IS NOT NULL ORDER BY id"
        return [(question, expected) for question, expected in db.execute(sql)]


def delete_question(output: Path, id: int) -> None:
    with _opened(output) as db:
        db.execute("DELETE FROM asked WHERE id = ?", [id])


def expire_questions(output: Path, days: float) -> None:
    """Those in the exam stay."""
    with _opened(output) as db:
        sql = "DELETE FROM asked WHERE expected IS NULL AND at <= ?"
        db.execute(sql, [time.time() - days * 86400])


def keep_questions(output: Path, corpus: Path, identities: Collection[str]) -> None:
    """Delete the wrong answers that came from a page of `corpus` that is not in `identities`."""
    with _opened(output) as db:
        sql = "SELECT id, pages FROM asked WHERE corpus = ? AND expected IS NULL"
        rows = db.execute(sql, [portable(corpus, output)]).fetchall()
        gone = [[id] for id, pages in rows if any(p not in identities for p in json.loads(pages))]
        db.executemany("DELETE FROM asked WHERE id = ?", gone)


def forget_questions(output: Path, identity: str, title: str = "", text: str = "") -> None:
    """Delete all that may tell of a page, since people also type what they have read."""
    words = set(terms(f"{title} {text}"))

    def tells(row: sqlite3.Row) -> bool:
        typed = [row["question"], row["answer"], row["note"], row["expected"] or ""]
        if identity in json.loads(row["pages"]) or any(contains(each, title) for each in typed):
            return True
        if row["expected"]:  # The owner's own work goes only if the page gives its answer.
            return contains(text, row["expected"])
        return not words.isdisjoint(terms(" ".join(typed)))

    with _opened(output) as db:
        doomed = [[row["id"]] for row in db.execute("SELECT * FROM asked").fetchall() if tells(row)]
        db.executemany("DELETE FROM asked WHERE id = ?", doomed)
