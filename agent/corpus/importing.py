"""Imports an export: one folder for each root page, which a newer export of that page replaces."""

import itertools
import json
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, field, fields, replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

from agent import storage
from agent.config import Config
from agent.corpus.exclusions import read_record
from agent.corpus.listing import IMPORT_RECORD, IMPORT_VERSION, IMPORTED, Exclusions
from agent.corpus.naming import page_file, safe_name
from agent.corpus.sync_index import PageReport
from agent.errors import InputError
from agent.hashing import sha256
from agent.redact.pages import describe, redact, redact_text
from agent.sources.archive import HOW_TO_EXPORT, Export, open_export
from agent.sources.files import HLDP, first_column, split_suffix
from agent.sources.markdown import file_page
from agent.sources.tree import FolderTree, name_and_id

SAMPLED_ROOTS = 64
"""Each root's record names its fellows, so naming them all would grow with their square."""


@dataclass(slots=True)
class ImportReport:
    folder: str
    imported: int = 0
    removed: int = 0
    """Pages of an earlier import that the new one no longer has."""
    pages: list[PageReport] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


class _Converted(NamedTuple):
    source: str
    line: list[str]
    """The Notion ids of its ancestors and of itself, root first."""
    titles: list[str]
    text: str
    redactions: str


@dataclass(slots=True)
class _Record:
    """Stored in an import's folder. It holds hashes and ids, so it says nothing of a page."""

    root: str
    """A Notion id, or for plain Markdown a hash of where it came from."""
    roots: list[str] = field(default_factory=list)
    """A sample of the root pages of its export. Empty for plain Markdown."""
    files: list[str] = field(default_factory=list)
    """Hashes of the paths that the import wrote. Other files in its folder are left alone."""
    parents: dict[str, str] = field(default_factory=dict)

    def save(self, folder: Path) -> None:
        text = json.dumps({"version": IMPORT_VERSION, **asdict(self)})
        storage.write_text(folder / IMPORT_RECORD, text)


def import_pages(path: Path, config: Config) -> ImportReport:
    """Nothing is written unless every page can be read."""
    path, corpus = path.absolute(), config.corpus.dir
    if path.is_dir() and path.resolve().is_relative_to(corpus.resolve()):
        raise InputError(
            f"{path} is in the corpus, so it is trained as it is. No import is needed."
        )
    report = ImportReport(str(corpus / IMPORTED))
    groups: dict[str, list[_Converted]] = defaultdict(list)
    origin = sha256(str(path.resolve()))
    with open_export(path, skip=corpus) as export:
        for page in _convert(export, config, report.notes):
            groups[page.line[0] if page.line else origin].append(page)
    if not groups:
        raise InputError(f"{path} holds no pages: its files are empty. {HOW_TO_EXPORT}")

    with storage.locked(corpus, "corpus"):
        earlier, exclusions = _earlier_imports(corpus / IMPORTED), Exclusions(corpus, config)
        ids = {id for pages in groups.values() for page in pages for id in page.line}
        roots = sorted(groups.keys() - {origin}, key=sha256)[:SAMPLED_ROOTS]
        kept: set[Path] = set()
        left_out: Counter[str] = Counter()
        records = {f: _Record(r.root) for f, r in earlier.items() if _is_replaced(r, ids, roots)}
        for root, pages in groups.items():
            name = path.resolve().name if path.is_dir() else path.stem
            folder = _folder(corpus / IMPORTED, root, pages, name, earlier)
            record = records[folder] = _Record(root, roots if root != origin else [])
            texts = {}
            for file, page in _files(pages):
                id, inside = name_and_id(file)[1], (folder / file).relative_to(corpus).as_posix()
                if reason := exclusions.reason(id, inside, page.line):
                    left_out[reason] += 1
                    continue
                texts[folder / file] = page.text
                record.files.append(sha256(file))
                record.parents.update(zip(page.line[1:], page.line, strict=False))
                if page.redactions:
                    shown = " / ".join(map(redact_text, page.titles))
                    report.pages.append(PageReport(id or inside, shown, "", (), page.redactions))
            # Recorded before they exist, so that the next import can clear up after a kill.
            before = earlier[folder].files if folder in earlier else []
            replace(record, files=[*before, *record.files]).save(folder)
            for file_path, text in texts.items():
                storage.write_text(file_path, text)
            kept.update(texts)
        written = {name_and_id(file.name)[1] or file for file in kept}
        for folder, record in records.items():
            if record.files and folder not in earlier:
                continue
            dropped = _clear(folder, earlier.get(folder), record, kept)
            report.removed += len({name_and_id(f.name)[1] or f for f in dropped} - written)
    report.imported = len(kept)
    report.notes += [f"Left out {n} page{'s' * (n > 1)}: {why}." for why, n in left_out.items()]
    return report


def _convert(export: Export, config: Config, notes: list[str]) -> Iterator[_Converted]:
    @cache
    def title_column(name: str | None) -> str:
        if name is None:
            return ""
        with export.others[name]() as table:
            return first_column(table)

    tree = FolderTree([*export.pages, *export.others])
    titles: dict[str | None, str] = {}
    seen: set[str] = set()
    faults = []
    for file in sorted(export.pages, key=lambda file: (len(tree.ancestors(file)), file)):
        ancestors, id = tree.ancestors(file), name_and_id(file)[1]
        above = [titles.get(ancestor.file, ancestor.name) for ancestor in ancestors]
        try:
            source = storage.decode(export.pages[file]())
            is_row = bool(ancestors) and ancestors[-1].is_database
            page = file_page(file, source, above, config.hldp, is_row)
            page, text, found = redact(page, title_column(ancestors[-1].table if is_row else None))
        except InputError as error:
            faults.append(f"\n  {file}: {error}")
            continue
        titles[file] = page.title
        if source.strip() and (id or file) not in seen:
            line = [*(ancestor.id for ancestor in ancestors if ancestor.id), *filter(None, [id])]
            seen.update([*line[-1:], id or file], (a.id for a in ancestors if a.id and not a.file))
            yield _Converted(file, line, [*above, page.title], text, describe(found))
    if faults:
        raise InputError("Nothing was imported, as these files cannot be read:" + "".join(faults))
    tables = {name_and_id(file)[1] for file in export.others if split_suffix(file)[1] == ".csv"}
    if rowless := tables - seen - {None}:
        notes.append(
            f"Left out {len(rowless)} CSV table(s) whose rows have no pages: linked views, or an "
            'export without "Include subpages".'
        )


def _files(pages: list[_Converted]) -> Iterator[tuple[str, _Converted]]:
    """A Notion page is filed by its titles. Another keeps its path, which is its identity."""
    taken = set()
    for page in pages:
        if id := name_and_id(page.source)[1]:
            yield page_file(page.titles[1:-1], page.titles[-1], id), page
            continue
        *above, name = split_suffix(page.source)[0].split("/")
        stem = page_file(page.titles[1:-1] if page.line else above, name, None).removesuffix(HLDP)
        file = next(n + HLDP for n in _numbered(stem) if n.casefold() not in taken)
        taken.add(file.removesuffix(HLDP).casefold())
        yield file, page


def _numbered(name: str) -> Iterator[str]:
    return itertools.chain([name], (f"{name} {number}" for number in itertools.count(2)))


def _earlier_imports(imported: Path) -> dict[Path, _Record]:
    keys = [entry.name for entry in fields(_Record)]
    paths = sorted(imported.glob(f"*/{IMPORT_RECORD}"))
    return {path.parent: _Record(**read_record(path, IMPORT_VERSION, *keys)) for path in paths}


def _is_replaced(earlier: _Record, ids: set[str], roots: list[str]) -> bool:
    """By an export that holds its root, or by a newer export of the same workspace without it."""
    shared = len(ids.intersection(earlier.roots))
    same_workspace = len(roots) > 1 and shared * 2 >= len(earlier.roots) > 0
    return earlier.root in ids or same_workspace


def _folder(
    imported: Path, root: str, pages: list[_Converted], name: str, earlier: dict[Path, _Record]
) -> Path:
    if pages[0].line:
        return imported / f"{safe_name(pages[0].titles[0])} {root}"
    # Markdown has no ids. It is the same import if it lies in the same place or is mostly alike.
    files = {sha256(file) for file, _ in _files(pages)}

    def fits(folder: Path) -> bool:
        if folder not in earlier:
            return not folder.exists()
        alike = len(files.intersection(earlier[folder].files))
        return earlier[folder].root == root or alike > max(1, len(earlier[folder].files) / 2)

    return next(filter(fits, (imported / option for option in _numbered(safe_name(name)))))


def _clear(folder: Path, earlier: _Record | None, record: _Record, kept: set[Path]) -> list[Path]:
    """Delete what the earlier import wrote and this one did not, and return those files."""
    written, dropped = set(earlier.files if earlier else ()), []
    for path in sorted(folder.rglob("*"), reverse=True):
        if path not in kept and sha256(path.relative_to(folder).as_posix()) in written:
            path.unlink()
            dropped.append(path)
        elif path.is_dir() and not any(path.iterdir()):
            path.rmdir()
    if record.files:
        record.save(folder)
    else:
        (folder / IMPORT_RECORD).unlink()
        with suppress(OSError):
            folder.rmdir()
    return dropped
