"""Recognising a page that has no Notion id: from another folder, or under another name."""

import os
import re
from collections.abc import Callable
from pathlib import Path

from agent.hashing import sha256
from agent.hldp import Page
from agent.sources.files import walk
from agent.sources.tree import name_and_id

DISTINCT_LETTERS = 24
"""Different pages share a shorter text, such as "To be written", by chance."""
_STATES_TITLE = re.compile(r"^(?:# |title\s*[:=]|\[TITLE\]|===)", re.M | re.I)
_NOT_LETTERS = re.compile(r"\W+")
_ASCII_NOT_LETTERS = bytes(code for code in range(128) if _NOT_LETTERS.match(chr(code)))


def fingerprints(page: Page) -> list[str]:
    """Hashes of a page's words: with its title, then without it if the rest is distinct."""
    parts = [*(part for pair in page.properties for part in pair), *(b.text for b in page.walk())]
    # Far quicker than the pattern, which is left with the few signs beyond ASCII.
    body = "".join(parts).encode(errors="ignore").translate(None, _ASCII_NOT_LETTERS).decode()
    body = body if body.isalnum() else _NOT_LETTERS.sub("", body)
    titles = [page.title, ""] if len(body) >= DISTINCT_LETTERS else [page.title]
    return [sha256(f"{title}\n{body}")[:32] for title in titles]


def fingerprint(page: Page, file: str, source: str) -> str:
    """The one of `fingerprints` that a rename keeps: a title may be only the file's name."""
    is_name = page.title == name_and_id(file)[0] and not _STATES_TITLE.search(source, 0, 2000)
    return fingerprints(page)[-1 if is_name else 0]


def title_hash(title: str) -> str:
    return sha256("title\n" + " ".join(title.casefold().split()))


def corpus_names(folder: Path, corpus: Path) -> Callable[[str], str]:
    """Turns a path in `folder` into the path that the configured corpus has for that file."""
    folder, corpus = folder.resolve(), corpus.resolve()
    if folder != corpus and corpus.is_relative_to(folder):
        inner = corpus.relative_to(folder).as_posix() + "/"
        return lambda file: file.removeprefix(inner)
    prefix = _prefix(folder, corpus)
    return lambda file: prefix + file


def _prefix(folder: Path, corpus: Path) -> str:
    if folder.is_relative_to(corpus):
        return "".join(f"{part}/" for part in folder.relative_to(corpus).parts)
    # The corpus may reach the folder through a link.
    prefixes = (prefix for prefix, _ in walk(corpus)) if corpus.is_dir() else ()
    return next((p for p in prefixes if os.path.realpath(corpus / p) == str(folder)), "")
