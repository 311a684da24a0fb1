"""From an export's files to redacted pages, each with its place."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from agent import storage
from agent.config import Config
from agent.corpus.exclusions import Exclusions
from agent.corpus.identity import fingerprint, title_hash
from agent.corpus.sync_index import known_objects
from agent.errors import InputError
from agent.hashing import sha256
from agent.hldp import Page, interpret, page_path, parse
from agent.redact.pages import describe, hide_title, redact, redact_text
from agent.sources.archive import Export
from agent.sources.files import HLDP, split_suffix
from agent.sources.markdown import file_page, property_value
from agent.sources.outline import Outline, linked_ids, without_links
from agent.sources.rows import Table, compare_rows, join_values, row_key, stated_title, titles_first
from agent.sources.shapes import UNTITLED
from agent.sources.tables import from_header, table_rows
from agent.sources.tree import Ancestor, name_and_id

MOST_NAMED = 20


@dataclass(slots=True)
class Converted:
    source: str
    """Its file in the export, or for a row without one, the name that such a file would have."""
    ancestors: tuple[Ancestor, ...]
    titles: list[str]
    text: str
    redactions: str
    fingerprint: str = ""
    links: set[str] = field(default_factory=set)
    attachments: list[tuple[str, str]] = field(default_factory=list)

    @property
    def line(self) -> list[str]:
        return _line(self.ancestors, self.source)


def _line(ancestors: tuple[Ancestor, ...], file: str) -> list[str]:
    """The Notion ids of a file's ancestors and of itself, root first."""
    return [id for id in [*(above.id for above in ancestors), name_and_id(file)[1]] if id]


def named(names: list[str]) -> str:
    more = f" and {len(names) - MOST_NAMED} more" * (len(names) > MOST_NAMED)
    return ", ".join(map(redact_text, names[:MOST_NAMED])) + more


class Converter:
    def __init__(self, export: Export, config: Config, exclusions: Exclusions) -> None:
        self._config, self._exclusions = config, exclusions
        self.notes: list[str] = []
        self._faults: list[str] = []
        self._titles: dict[str | None, str] = {}
        self._has_pages: set[str] = set()
        self._tables = self._read_tables(export)
        attached = export.attached_pages()
        self._sources = {}
        for file in export.pages.keys() - attached:
            try:
                self._sources[file] = storage.decode(export.read(file))
            except InputError as error:
                self._faults.append(f"\n  {file}: {error}")
        self._sources = dict(sorted(self._sources.items()))
        self._outline = Outline(self._sources, export.others, self._tables)
        loose = [file for file in export.others if not _table_id(file)]
        self._attachments = self._outline.attachments([*loose, *attached])

    def pages(self) -> list[Converted]:
        """Parents come before their children."""
        outline = self._outline
        files = sorted(self._sources, key=lambda file: len(outline.ancestors(file)))
        hidden = self._hidden([*files, *(table.file for table in self._tables.values())])
        spare_rows, templates = self._compare_tables(hidden)
        pages: dict[str, Converted] = {}
        for file in files:
            if templates.isdisjoint([file, *(above.file for above in outline.ancestors(file))]):
                try:
                    page = self._page(file, hidden)
                except InputError as error:
                    self._faults.append(f"\n  {file}: {error}")
                    continue
                if self._sources[file].strip():
                    pages.setdefault(name_and_id(file)[1] or file, page)
        if self._faults:
            faults = "".join(sorted(self._faults))
            raise InputError(f"Nothing was imported, as these files cannot be read:{faults}")
        found = [
            *pages.values(),
            *(p for id, rows in spare_rows.items() for p in self._rows(id, rows, hidden)),
        ]
        doubted = {page.source: page for page in found if self._may_be_excluded(page)}
        self._note(
            [page.titles[-1] for page in doubted.values()],
            "The export does not show whether these lie under notion.exclude. Export with "
            '"Include subpages" and "Create folders for subpages" to bring them in',
        )
        self._note(
            [
                hide_title(name_and_id(file)[0], self._columns(file)[0])
                for file in sorted(templates)
            ],
            "Their database does not list them as rows, so they are its templates",
        )
        self._note([name for _, name in self._attachments.get(None, ())], "No page links to them")
        return [page for page in found if page.source not in doubted]

    def _note(self, names: list[str], why: str) -> None:
        if names:
            self.notes.append(f"Left out {named(names)}. {why}.")

    def _read_tables(self, export: Export) -> dict[str, Table]:
        tables: dict[str, Table] = {}
        for file in sorted(export.others, key=lambda file: "_all" not in file[-16:]):
            if (id := _table_id(file)) and id not in tables:
                try:
                    text = storage.decode(export.read(file))
                    columns, *rows = from_header(table_rows(text)) or [[""]]
                except InputError as error:
                    self._faults.append(f"\n  {file}: {error}")
                    continue
                tables[id] = Table(file, name_and_id(file)[0], columns, rows, "_all" in file[-16:])
        return tables

    def _columns(self, file: str) -> list[str]:
        """Of the database that the file is a row of."""
        above = self._outline.ancestors(file)
        table = self._tables.get(above[-1].id or "") if above else None
        return table.columns if table else [""]

    def _hidden(self, files: list[str]) -> set[str]:
        """The ids of the pages that are left out, whose titles must not show in links either."""
        ids = {name_and_id(f)[1] or "": _line(self._outline.ancestors(f), f) for f in files}
        return {id for id, line in ids.items() if id and self._exclusions.reason(id, "", line)}

    def _compare_tables(self, hidden: set[str]) -> tuple[dict[str, list[list[str]]], set[str]]:
        own: dict[str | None, dict[str, str]] = defaultdict(dict)
        deeper: dict[str | None, set[str]] = defaultdict(set)
        for file, source in self._sources.items() if self._tables else ():
            above, key = self._outline.ancestors(file), row_key(stated_title(source))
            if any(ancestor.is_database for ancestor in above):
                deeper[None].add(key)
            for ancestor in above[:-1]:
                deeper[ancestor.id].add(key)
            if above and name_and_id(file)[1]:
                own[above[-1].id][file] = source
        synced, spare_rows, templates = known_objects(self._config.corpus.dir), {}, set()
        for id, table in self._tables.items():
            keys = {file: row_key(stated_title(source)) for file, source in own[id].items()}
            table = self._tables[id] = titles_first(table, set(keys.values()))
            rows, files = compare_rows(table, own[id])
            templates.update(files)
            self._sources |= join_values(table, own[id])
            # A wiki lists the pages below its rows, and a linked view the rows of another table.
            elsewhere = deeper[id if own[id] else None]
            # Without ids, rows could double a synced page or stand in for a hidden one.
            unlisted = {key for file, key in keys.items() if name_and_id(file)[1] in hidden}
            unlisted -= {row_key(row[0]) for row in table.rows}
            if id not in synced and not unlisted:
                spare_rows[id] = [row for row in rows if row_key(row[0]) not in elsewhere]
        self._has_pages = {id for id in self._tables if own[id]}
        return spare_rows, templates

    def _above(self, ancestors: tuple[Ancestor, ...]) -> list[str]:
        return [self._titles.get(ancestor.file, ancestor.name) for ancestor in ancestors]

    def _page(self, file: str, hidden: set[str]) -> Converted:
        source, ancestors = self._sources[file], self._outline.ancestors(file)
        links, above, columns = linked_ids(source), self._above(ancestors), self._columns(file)
        shown = without_links(source, hidden) if links & hidden else source
        is_row = bool(ancestors) and ancestors[-1].is_database
        page = file_page(file, shown, above, self._config.hldp, is_row, columns)
        page, text, found = redact(page, columns[0])
        self._titles[file] = page.title
        mark = "" if name_and_id(file)[1] else fingerprint(page, file, source)
        attached = self._attachments.get(file, [])
        titles = [*above, page.title]
        return Converted(
            file, ancestors, titles, text, describe(found), mark, links - hidden, attached
        )

    def _rows(self, id: str, rows: list[list[str]], hidden: set[str]) -> Iterator[Converted]:
        """Rows that only the CSV file has. An id made of the title stays from export to export."""
        table, rules, seen = self._tables[id], self._config.hldp, Counter[str]()
        database = Ancestor(table.name, id, None, table.file)
        ancestors = (*self._outline.ancestors(table.file), database)
        above = self._above(ancestors)
        for row in rows:
            links = linked_ids(" ".join(row))
            if links & hidden:
                row = [without_links(f": {cell}", hidden)[2:] for cell in row]
            title, *values = (property_value(cell, rules) for cell in row)
            seen[title] += 1
            names = [*table.columns[1:], *[""] * len(values)]
            title, file = title or UNTITLED, sha256(f"{id} {seen[title]} {title}")[:32] + HLDP
            page = Page(
                page_path([*above, title]), title, (), list(zip(names, values, strict=False))
            )
            page, text, found = redact(interpret(page, rules), table.columns[0])
            if title_hash(page.title) in self._exclusions.forgotten:  # It may have had a page once.
                self.notes.append(f"Left out a row of {redact_text(table.name)}: forgotten.")
                continue
            titles = [*above, page.title]
            yield Converted(file, ancestors, titles, text, describe(found), links=links - hidden)

    def _may_be_excluded(self, page: Converted) -> bool:
        id, line = name_and_id(page.source)[1], page.line
        if not (id and self._config.notion.exclude) or self._exclusions.reason(id, "", line):
            return False
        if page.source not in self._sources:  # A linked view may show an excluded database.
            return line[-2] not in self._has_pages
        if not self._outline.is_flat:
            return False
        others = self._outline.possible_ancestors(id)
        is_stray_row = not others and bool(parse(page.text).properties)
        return is_stray_row or bool(self._exclusions.reason(id, "", others))


def _table_id(file: str) -> str | None:
    return name_and_id(file)[1] if split_suffix(file)[1] == ".csv" else None
