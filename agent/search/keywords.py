"""The keyword index: SQLite's FTS5, ranked by BM25."""

import math
import re
import sqlite3
from collections.abc import Iterable

import Stemmer

from agent.search.sections import with_short_addresses
from agent.words import HAN, is_function_word, keywords, terms

SCHEMA = "CREATE VIRTUAL TABLE keywords USING fts5(text, heading, tokenize = ascii);"
_MOST_MATCHES = 12_000
"""Ranking costs time for each match, and a term that is in more sections says little anyway."""
_MOST_TERMS = 48
_HAN_RUN = re.compile(f"[{HAN}]+")
_ACRONYM = re.compile(r"\b[A-Z]{2,3}\b|(?<=\w )May\b")
_stemmer = Stemmer.Stemmer("english")


def stems(text: str) -> list[str]:
    """The words that carry meaning, in the form in which they are compared."""
    found: list[str] = _stemmer.stemWords(terms(text))
    return found


def _query_terms(text: str) -> list[str]:
    # A function word may be part of a name, as 都 is of 成都, or be one, as "IT" is.
    pairs = [run[at : at + 2] for run in _HAN_RUN.findall(text) for at in range(len(run) - 1)]
    names = [word.lower() for word in _ACRONYM.findall(text) if is_function_word(word)]
    own = stems(text)
    return own + names + [pair for pair in pairs if pair not in own]


def indexed(text: str) -> str:
    """Chinese characters stand alone too, as some words are one character."""
    text = with_short_addresses(text)
    return " ".join([*_query_terms(text), *"".join(_HAN_RUN.findall(text))])


def counts(db: sqlite3.Connection, wanted: Iterable[str]) -> dict[str, int]:
    """How many sections have each term, counted up to the limit."""
    sql = "SELECT count(*) FROM (SELECT 1 FROM keywords WHERE keywords MATCH ? LIMIT ?)"
    return {
        term: db.execute(sql, (_quoted(term), _MOST_MATCHES)).fetchone()[0]
        for term in list(dict.fromkeys(wanted))[:_MOST_TERMS]
    }


def rarity(count: int, sections: int) -> float:
    return math.log((sections + 1) / (count + 0.5))


def ranked(db: sqlite3.Connection, query: str, count: int) -> list[int]:
    """The ids of the best sections."""
    characters = "".join(_HAN_RUN.findall("".join(keywords(query))))
    found = counts(db, [*_query_terms(query), *characters])
    present = sorted(filter(found.get, found), key=found.__getitem__)
    rare, total = [], 0
    for term in present:
        if (total := total + found[term]) < _MOST_MATCHES:
            rare.append(term)
    # With only common words, rank the first sections that have the three rarest.
    match = " OR ".join(map(_quoted, rare)) or " ".join(map(_quoted, present[:3]))
    if not match:
        return []
    rows = db.execute(
        "SELECT id FROM (SELECT rowid AS id, bm25(keywords, 1, 1.5) AS score FROM keywords "
        "WHERE keywords MATCH ? LIMIT ?) ORDER BY score LIMIT ?",
        (match, _MOST_MATCHES, count),
    )
    return [id for [id] in rows]


def _quoted(term: str) -> str:
    """Quotes keep the likes of NEAR from being syntax."""
    return '"{}"'.format(term.replace('"', ""))
