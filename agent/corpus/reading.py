"""Reads a folder of .hldp and .md files as redacted pages."""

from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

from agent.config import Config, HldpConfig
from agent.corpus.identity import fingerprint
from agent.corpus.listing import CorpusFile, list_files
from agent.errors import InputError
from agent.hashing import sha256
from agent.hldp import Page
from agent.redact.pages import describe, redact, redact_text
from agent.sources.files import read_bytes
from agent.sources.markdown import file_page
from agent.sources.tables import columns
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
    above = [_title(file.folder, ancestor) for ancestor in file.ancestors]
    is_row = bool(file.ancestors) and file.ancestors[-1].is_database
    try:
        file.file.encode()
        source = decode(read_bytes(file.path))
        names = _columns(file)
        page = file_page(file.file, source, above, config.hldp, is_row, names)
        page, text, found = redact(page, names[0] if names else "")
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


def _columns(file: CorpusFile) -> list[str]:
    """Of the database that the page is a row of."""
    if file.ancestors and (name := file.ancestors[-1].table):
        with suppress(OSError):
            status = (file.folder / name).stat()
            return _stored_columns(file.folder / name, status.st_mtime_ns, status.st_size)
    return []


@lru_cache(maxsize=64)
def _stored_columns(path: Path, *version: int) -> list[str]:
    with path.open("rb") as table:
        return columns(table)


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
