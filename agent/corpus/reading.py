"""Reads a folder of .hldp and .md files as redacted pages."""

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import webencodings

from agent.config import Config, HldpConfig
from agent.corpus.identity import fingerprint
from agent.corpus.listing import CorpusFile, list_files
from agent.errors import InputError
from agent.hashing import sha256
from agent.hldp import Page
from agent.redact.labels import as_label
from agent.redact.pages import describe, hide_title, redact, redact_text
from agent.sources.files import read_bytes
from agent.sources.markdown import file_page
from agent.sources.rows import row_key
from agent.sources.tables import columns, from_header, table_rows
from agent.sources.tree import Ancestor
from agent.storage import decode


@dataclass(slots=True)
class CorpusPage:
    identity: str
    file: str
    page: Page
    text: str
    digest: str
    weight: float = 1.0
    redactions: Counter[str] = field(default_factory=Counter)
    blank: bool = False
    """The file holds no text, so the page is only its name."""
    fingerprint: str = ""
    """Recognises it under another name. A page with a Notion id needs none."""


class ForgottenError(InputError):
    """The file is a copy of a forgotten page."""


@dataclass(slots=True)
class Corpus:
    pages: list[CorpusPage]
    notes: list[str]


def read_corpus(folder: Path, config: Config) -> Corpus:
    corpus, faults = Corpus([], []), []
    for file in list_files(folder, config, corpus.notes):
        try:
            page = read_file(file, config)
        except ForgottenError:
            corpus.notes.append("Left out a file that is a copy of a forgotten page.")
            continue
        except InputError as error:
            faults.append(f"\n  {error}")
            continue
        if page.blank:
            corpus.notes.append(f"Left out {page.file}: it is empty.")
            continue
        corpus.pages.append(page)
        if page.redactions:
            # A Notion page's file is named after its title, which may be the secret.
            name = redact_text(page.file) if page.identity == page.file else page.page.path
            corpus.notes.append(f"Redacted {describe(page.redactions)} in {name}")
    if faults:
        raise InputError(
            f"Cannot read these files in {folder}. Mend them, or list them in corpus.exclude:"
            + "".join(faults)
        )
    if not corpus.pages:
        advice = "Add .hldp or .md files, or run `sync` or `import`."
        raise InputError(" ".join([f"{folder} holds no page.", *corpus.notes, advice]))
    return corpus


def read_file(file: CorpusFile, config: Config) -> CorpusPage:
    """Read one of `list_files`. An InputError names the file and the cause."""
    is_row = bool(file.ancestors) and file.ancestors[-1].is_database
    try:
        file.file.encode()
        source = decode(read_bytes(file.path))
        above, database = [], _Database()
        for ancestor in file.ancestors:
            title = _title(file.folder, ancestor)
            above.append(hide_title(title, database.title_column(title)))
            database = _database(file.folder, ancestor)
        page = file_page(file.file, source, above, config.hldp, is_row, database.columns)
        page, text, found = redact(page, database.title_column(page.title))
    except UnicodeEncodeError:
        raise InputError(f"{file.file!a}: its name is not UTF-8. Rename it.") from None
    except InputError as error:
        raise InputError(f"{file.file}: {error}") from None
    hashed = fingerprint(page, file.file, source) if file.identity == file.file else ""
    if hashed in file.forgotten:
        raise ForgottenError("That page was forgotten.")
    blank = not source.strip()
    return CorpusPage(
        file.identity, file.file, page, text, sha256(text), file.weight, found, blank, hashed
    )


class _Database(NamedTuple):
    columns: Sequence[str] = ()
    cells: Mapping[str, str] = {}
    """The column of each cell, as a view may have moved the titles. Kept if one holds secrets."""

    def title_column(self, title: str) -> str:
        return self.cells.get(row_key(title), self.columns[0]) if self.columns else ""


def _database(folder: Path, parent: Ancestor) -> _Database:
    if parent.table:
        with suppress(OSError):
            status = (folder / parent.table).stat()
            return _stored_database(folder / parent.table, status.st_mtime_ns, status.st_size)
    return _Database()


@lru_cache(maxsize=64)
def _stored_database(path: Path, *version: int) -> _Database:
    with path.open("rb") as table:
        names = columns(table)
    if not any(map(as_label, names)):
        return _Database(names)
    rows = from_header(table_rows(webencodings.decode(path.read_bytes(), "utf-8")[0]))[1:]
    # Of two columns with the same text, the one with the secrets counts.
    order = sorted(range(len(names)), key=lambda at: (bool(as_label(names[at])), -at))
    return _Database(names, {row_key(r[at]): names[at] for at in order for r in rows if r[at:]})


def _title(folder: Path, ancestor: Ancestor) -> str:
    if ancestor.file is None:
        return ancestor.name
    path = folder / ancestor.file
    try:
        status = path.stat()
        return _stored_title(path, status.st_mtime_ns, status.st_size)
    except (OSError, InputError):  # It is reported when it is read as a page.
        return ancestor.name


@lru_cache(maxsize=1024)
def _stored_title(path: Path, *version: int) -> str:
    return file_page(path.name, decode(read_bytes(path)), (), HldpConfig()).title
