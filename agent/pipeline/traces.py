"""Finding a page from what the user calls it, and then all that holds it."""

import os
from collections.abc import Iterable
from contextlib import suppress
from filecmp import cmp
from functools import cache
from pathlib import Path
from typing import NamedTuple

from pydantic import BaseModel

from agent.config import Config
from agent.corpus.exclusions import excluded_pages
from agent.corpus.identity import corpus_names, fingerprints, title_hash
from agent.corpus.listing import CorpusFile, all_files, live_identities
from agent.corpus.reading import CorpusPage, read_file
from agent.errors import InputError
from agent.hashing import sha256
from agent.hldp import Page
from agent.pipeline.purge import corpus_folders
from agent.runs.folders import Run, list_runs
from agent.runs.removed import (
    holds_text,
    is_path,
    missing_pages,
    nameless,
    not_renamed,
    trained_fingerprints,
    trained_pages,
)
from agent.sources.files import MARKDOWN
from agent.sources.ids import owner_prefix, parse_id, split_id
from agent.sources.shapes import UNTITLED
from agent.sources.tree import name_and_id


class Traces(BaseModel):
    """Paths are relative to the corpus, so that a project can move while these are stored."""

    identities: list[str]
    """As the configured corpus has them: the page's own, then its copies'."""
    title: str
    text: str
    aliases: list[str]
    """Hashes of its title and its words."""
    files: list[str]
    folders: dict[str, str]
    """The folders that are named after it, and their new names."""
    outside: list[str]
    """Files beyond the corpus, which stay."""
    runs: list[str]
    """The runs that were given the page and still store it."""
    doubtful: list[str]
    """Those of them that were given a file that is gone, which may have become this one."""


def find_traces(page: str, config: Config) -> Traces | None:
    """`page` is a Notion id or URL, a file, or a title. None if it is forgotten already."""
    finder = _Finder(config)
    files, identity = finder.at_path(page), parse_id(page) or finder.in_manifest(page)
    if not (files or identity):
        files = finder.titled(page)
    if files:
        identity = finder.identity(files[0])
    if identity:
        return finder.traces(identity)
    if excluded_pages(finder.home) & {title_hash(page), sha256(finder.relative(page))}:
        return None
    raise InputError(
        f"No page in {config.corpus.dir} is called {page!r}. Give its title, file, id or URL. "
        "If it is gone already, `forget --removed` deletes the models that hold it."
    )


class _Summary(NamedTuple):
    """All that is kept of each page read, as there may be 50,000."""

    title: str = ""
    fingerprint: str = ""
    is_redacted: bool = False


class _Finder:
    def __init__(self, config: Config) -> None:
        self.config, self.home = config, config.corpus.dir.resolve()
        self.names = {folder: corpus_names(folder, self.home) for folder in corpus_folders(config)}
        self.files = [file for folder in self.names for file in all_files(folder, config)]
        self.runs = [run for run in list_runs(config.training.output_dir) if holds_text(run)]
        self.summary = cache(self._summary)

    def read(self, file: CorpusFile) -> CorpusPage | None:
        with suppress(InputError):  # One bad file must not keep another from being forgotten.
            return read_file(file, self.config)
        return None

    def _summary(self, file: CorpusFile) -> _Summary:
        if not (page := self.read(file)):
            return _Summary()
        return _Summary(title_hash(page.page.title), page.fingerprint, bool(page.redactions))

    def fingerprint(self, file: CorpusFile) -> str:
        return self.summary(file).fingerprint if is_path(file.identity) else ""

    def identity(self, file: CorpusFile) -> str:
        return self.names[file.folder](file.file) if is_path(file.identity) else file.identity

    def relative(self, path: str) -> str:
        typed = Path(os.path.abspath(path))
        inside = typed.is_relative_to(self.config.corpus.dir)
        return (typed.relative_to(self.config.corpus.dir) if inside else Path(path)).as_posix()

    def at_path(self, path: str) -> list[CorpusFile]:
        wanted = {os.path.realpath(p) for p in (path, self.home / path) if os.path.lexists(p)}
        return [f for f in self.files if os.path.realpath(f.path) in wanted] if wanted else []

    def in_manifest(self, path: str) -> str | None:
        """The identity of a file that is gone."""
        name = self.relative(path)
        for run in self.runs:
            if run.corpus and self._keys(run, [name]):
                return name
        return None

    def titled(self, title: str) -> list[CorpusFile]:
        wanted = title_hash(title)
        same = [file for file in reversed(self.files) if self.summary(file).title == wanted]
        found = {self.fingerprint(file) or file.identity: file for file in same}
        files = sorted(found.values(), key=lambda file: file.path)
        if len(files) > 1 and self.home.is_dir():
            live = live_identities(self.home, self.config)
            files = [file for file in files if self.identity(file) in live] or files
        if len(files) > 1:
            listed = "".join(f"\n  {self.names[file.folder](file.file)}" for file in files[:20])
            raise InputError(f"{len(files)} pages have that title. Name one by its file:{listed}")
        return files

    def traces(self, identity: str) -> Traces:
        copies = [file for file in self.files if self.identity(file) == identity]
        page = next(filter(None, map(self.read, copies)), None)
        hashes = fingerprints(page.page) if page else []
        alike = [file for file in self.files if self.fingerprint(file) in hashes]
        copies += [file for file in alike if self._is_copy(file, copies)]
        if page and is_path(identity):
            copies += self._originals(page.page)
        linked = {os.path.realpath(file.path) for file in copies}
        if is_path(identity) or any(file.path.is_symlink() for file in copies):
            copies += [file for file in self.files if os.path.realpath(file.path) in linked]
        identities = list(dict.fromkeys([identity, *map(self.identity, [*copies, *alike])]))
        owners = tuple(map(owner_prefix, identities))
        attached = [file for file in self.files if file.identity.startswith(owners)]
        ours = {file.file for file in [*copies, *attached] if file.folder == self.home}
        deleted = {str((self.home / file).parent.resolve() / Path(file).name) for file in ours}
        sure = [
            run
            for run in self.runs
            if self._keys(run, identities) or set(hashes) & {*trained_fingerprints(run).values()}
        ]
        doubtful = [r for r in self.runs if r not in sure and copies and self._doubt(r, copies)]
        title = page.page.title if page else name_and_id(copies[0].file)[0] if copies else ""
        return Traces(
            identities=identities,
            title=title,
            text=page.text if page else "",
            aliases=[*hashes, title_hash(title)] if title else [],
            files=sorted(ours),
            folders=self._folders(identity),
            outside=sorted(linked - deleted),
            runs=sorted(run.id for run in [*sure, *doubtful]),
            doubtful=[run.id for run in doubtful],
        )

    def _is_copy(self, file: CorpusFile, originals: list[CorpusFile]) -> bool:
        """A fingerprint does not see secrets. A file that may hold others is only excluded."""
        is_exact = (cmp(file.path, original.path, shallow=False) for original in originals)
        return not self.summary(file).is_redacted or any(is_exact)

    def _originals(self, page: Page) -> list[CorpusFile]:
        """The Notion pages that a file without an id was saved from: same title, same words."""
        title, hashes = title_hash(page.title), fingerprints(page)
        others = [file for file in self.files if len(hashes) > 1 and not is_path(file.identity)]
        alike = {file: self.read(file) for file in others if self.summary(file).title == title}
        return [file for file, read in alike.items() if read and fingerprints(read.page) == hashes]

    def _keys(self, run: Run, identities: Iterable[str]) -> set[str]:
        """The keys of the run's manifest that stand for these pages of the configured corpus."""
        name, wanted = self.names[run.corpus or self.home], set(identities)
        local = {i for each in wanted for i in (each, each.removeprefix(name("")))}
        local = {i for i in local if not is_path(i) or name(i) in wanted}
        local |= {f.identity for f in self._of(run) if self.identity(f) in wanted}
        return trained_pages(run).keys() & {*local, *map(nameless, local)}

    def _of(self, run: Run) -> list[CorpusFile]:
        folder = run.corpus
        return [file for file in self.files if file.folder == folder]

    def _doubt(self, run: Run, copies: list[CorpusFile]) -> bool:
        """A file that was renamed and also edited cannot be told from a new one."""
        folder = run.corpus or self.home
        near = {file.folder for file in copies if is_path(file.identity)}
        if not (folder in near or (self.home in near and folder.is_relative_to(self.home))):
            return False
        files = {file.identity: file for file in self._of(run)}
        missing = set(filter(is_path, missing_pages(run, files)))
        return bool(not_renamed(run, missing, files, lambda each: self.fingerprint(files[each])))

    def _folders(self, identity: str) -> dict[str, str]:
        """In an export that was copied in by hand, a page's children lie under its title."""
        own = [f for f in self.files if f.folder == self.home and f.file.endswith(MARKDOWN)]
        found = sorted({folder for file in own if (folder := _folder_of(file, identity))})
        return {
            old.as_posix(): old.with_name(f"{UNTITLED} {identity}{f' ({n})' * bool(n)}").as_posix()
            for n, old in enumerate(found)
            if not old.name.startswith(UNTITLED)
        }


def _folder_of(file: CorpusFile, identity: str) -> Path | None:
    """The folder above `file` that stands for the page with this Notion id."""
    for name in (ancestor.name for ancestor in file.ancestors if ancestor.id == identity):
        forms = (name, f"{name} {identity[:4]}-{identity[-4:]}")
        for folder in Path(file.file).parents:
            if folder.name.strip() in forms or split_id(folder.name)[1] == identity:
                return folder
    return None
