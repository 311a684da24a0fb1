"""Imports an export: one folder for each root page, which a newer export of that page replaces."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from agent import storage
from agent.config import Config
from agent.corpus.converting import Converted, Converter
from agent.corpus.exclusions import Exclusions
from agent.corpus.imports import ImportRecord, clear, earlier_imports, markdown_folder, numbered
from agent.corpus.listing import IMPORTED, remember_exclusions
from agent.corpus.naming import page_file, safe_name
from agent.corpus.sync_index import PageReport
from agent.errors import InputError
from agent.hashing import sha256
from agent.hldp import page_path, parse, write
from agent.redact.pages import describe, redact, redact_text
from agent.sources.archive import HOW_TO_EXPORT, Export, open_export
from agent.sources.documents import check_document, document_page
from agent.sources.files import HLDP, split_suffix
from agent.sources.ids import attachment_id
from agent.sources.shapes import UNTITLED
from agent.sources.tree import name_and_id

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


def import_pages(path: Path, config: Config) -> ImportReport:
    """Nothing is written unless every page can be read."""
    path, corpus = path.absolute(), config.corpus.dir
    if path.is_dir() and path.resolve().is_relative_to(corpus.resolve()):
        raise InputError(
            f"{path} is in the corpus, so it is trained as it is. No import is needed."
        )
    with open_export(path, skip=corpus) as export:
        converter = Converter(export, config, Exclusions(corpus, config))
        pages = converter.pages()
        if not (pages or converter.notes):
            raise InputError(f"{path} holds no pages: its files are empty. {HOW_TO_EXPORT}")
        with storage.locked(corpus, "corpus"):
            remember_exclusions(config)
            return _Import(export, config, converter.notes).store(pages, path)


class _Import:
    def __init__(self, export: Export, config: Config, notes: list[str]) -> None:
        self.export, self.config, self.imported = export, config, config.corpus.dir / IMPORTED
        self.exclusions = Exclusions(config.corpus.dir, config)
        self.report = ImportReport(str(self.imported), notes=notes)
        self.left_out: Counter[str] = Counter()

    def store(self, pages: list[Converted], path: Path) -> ImportReport:
        origin, earlier = sha256(str(path.resolve())), earlier_imports(self.imported)
        groups: dict[str, list[Converted]] = defaultdict(list)
        for page in pages:
            groups[next(iter(page.line), origin)].append(page)
        ids = {id for page in pages for id in page.line}
        roots = sorted(groups.keys() - {origin}, key=sha256)[:SAMPLED_ROOTS]
        records = {f: ImportRecord(r.root) for f, r in earlier.items() if r.is_replaced(ids, roots)}
        kept: set[Path] = set()
        for root, group in groups.items():
            if root == origin:
                name = path.resolve().name if path.is_dir() else path.stem
                texts = {file: page.text for file, page in _files(group)}
                folder, kin = markdown_folder(self.imported, root, name, texts, earlier)
            else:
                title = UNTITLED if self.exclusions.is_forgotten(root) else group[0].titles[0]
                folder, kin = self.imported / f"{safe_name(title)} {root}", []
            record = records[folder] = ImportRecord(root, roots if root != origin else [])
            texts = self._texts(self._wanted(group, [folder, *kin]), folder, record)
            record.files = list(map(sha256, texts))
            # Recorded before they exist, so that the next import can clear up after a kill.
            before = earlier[folder].files if folder in earlier else []
            replace(record, files=[*before, *record.files]).save(folder)
            for file, text in texts.items():
                storage.write_text(folder / file, text)
                kept.add(folder / file)
        written = {name_and_id(file.name)[1] or file for file in kept}
        for folder, record in records.items():
            if folder in earlier or not record.files:
                dropped = clear(folder, earlier.get(folder, record), record, kept)
                self.report.removed += len({name_and_id(f.name)[1] or f for f in dropped} - written)
        self.report.imported = len(kept)
        self.report.notes += [
            f"Left out {n} page{'s' * (n > 1)}: {why}." for why, n in self.left_out.items()
        ]
        return self.report

    def _is_left_out(self, file: str, folders: list[Path], line: list[str], mark: str = "") -> str:
        id, names = name_and_id(file)[1], (f"{IMPORTED}/{f.name}/{file}" for f in folders)
        reasons = (self.exclusions.reason(id, name, line, fingerprint=mark) for name in names)
        if reason := next(filter(None, reasons), ""):
            self.left_out[reason] += 1
        return reason

    def _wanted(self, pages: list[Converted], folders: list[Path]) -> list[tuple[str, Converted]]:
        """With their files. The children of a forgotten page stay, but not its title."""
        files = list(_files(pages))
        reasons = [self._is_left_out(f, folders, p.line, p.fingerprint) for f, p in files]
        forgotten = {p.source for p, why in zip(pages, reasons, strict=True) if why == "forgotten"}
        moved = _files([_untitled_below(page, forgotten) for page in pages])
        return [
            (file, page)
            for (file, page), (first, _), reason in zip(moved, files, reasons, strict=True)
            if not (reason or (file != first and self._is_left_out(file, folders, page.line)))
        ]

    def _texts(
        self, pages: list[tuple[str, Converted]], folder: Path, record: ImportRecord
    ) -> dict[str, str]:
        texts = {}
        for file, page in pages:
            line, texts[file] = page.line, page.text
            identity = name_and_id(file)[1] or f"{IMPORTED}/{folder.name}/{file}"
            record.parents.update(zip(line[1:], line, strict=False))
            if page.links and line:
                record.links[line[-1]] = sorted(page.links)
            problems = []
            for source, name in page.attachments:
                try:
                    texts |= self._attachment(source, name, page, identity, folder, record)
                except InputError as error:
                    problems.append(f"attachment {redact_text(name)}: {error}")
            self._tell(identity, page.titles, problems, page.redactions)
        return texts

    def _attachment(
        self,
        source: str,
        name: str,
        page: Converted,
        owner: str,
        folder: Path,
        record: ImportRecord,
    ) -> dict[str, str]:
        id, above = attachment_id(owner, name), page.titles[1:] if page.line else page.titles
        # Version 0.1.0 took attached Markdown for a page, and may have forgotten it as one.
        for file in (page_file(above, split_suffix(name)[0], None), page_file(above, name, id)):
            if self._is_left_out(file, [folder], page.line):
                return {}
        check_document(name)
        found = document_page(name, self.export.read(source), page.titles, self.config.hldp)
        _, text, secrets = redact(found)
        if page.line:
            record.parents[id] = page.line[-1]
        self._tell(id, [*page.titles, name], [], describe(secrets))
        return {file: text}

    def _tell(self, identity: str, titles: list[str], problems: list[str], redactions: str) -> None:
        if problems or redactions:
            shown = " / ".join(map(redact_text, titles))
            self.report.pages.append(PageReport(identity, shown, "", tuple(problems), redactions))


def _files(pages: list[Converted]) -> Iterator[tuple[str, Converted]]:
    """A Notion page is filed by its titles. Another keeps its path, which is its identity."""
    taken = set()
    for page in pages:
        if id := name_and_id(page.source)[1]:
            yield page_file(page.titles[1:-1], page.titles[-1], id), page
            continue
        *above, name = split_suffix(page.source)[0].split("/")
        stem = page_file(page.titles[1:-1] if page.line else above, name, None).removesuffix(HLDP)
        file = next(n + HLDP for n in numbered(stem) if n.casefold() not in taken)
        taken.add(file.removesuffix(HLDP).casefold())
        yield file, page


def _untitled_below(page: Converted, forgotten: set[str]) -> Converted:
    """The page, with no title of a forgotten ancestor in its path or its folders."""
    struck = [ancestor.file in forgotten for ancestor in page.ancestors]
    if not any(struck):
        return page
    titles = [UNTITLED if hide else title for hide, title in zip(struck, page.titles, strict=False)]
    titles.append(page.titles[-1])
    parsed = parse(page.text)
    if parsed.path.count("/") == len(titles) + 1:  # Otherwise it states a path of its own.
        parsed.path = page_path(map(redact_text, titles))
    folders = {split_suffix(a.file)[0] for a in page.ancestors if a.file and a.file in forgotten}
    parts = page.source.split("/")
    source = "/".join(
        UNTITLED if "/".join(parts[: at + 1]) in folders else part for at, part in enumerate(parts)
    )
    return replace(page, source=source, titles=titles, text=write(parsed))
