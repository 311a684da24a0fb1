"""A database in an export: its CSV file lists the rows, and most rows have a page as well."""

import re
from collections import defaultdict
from collections.abc import Mapping, Set
from dataclasses import dataclass, replace

from agent.hldp import one_line
from agent.sources.markdown import split_properties
from agent.sources.shapes import UNTITLED

FEW_TEMPLATES = 5
MOST_VALUES = 200
"""Of rows with one title. Trying each on each page takes the square of their number."""
_TITLE = re.compile(r"\s*+# (.*)")
_NO_WORD = re.compile(r"\]?\((?:\w+://|[^\s(%]*+%)[^\s(]*\)|[\W_]+")


@dataclass(frozen=True, slots=True)
class Table:
    file: str
    name: str
    columns: list[str]
    rows: list[list[str]]
    is_whole: bool
    """It is the `_all.csv`. The other file holds only what the view's filter lets through."""


def stated_title(source: str) -> str:
    return match[1] if (match := _TITLE.match(source)) else ""


def row_key(text: str) -> str:
    """What a cell and a page's line have in common, whatever their links and styles."""
    return _NO_WORD.sub("", text).casefold() or UNTITLED.casefold()


def titles_first(table: Table, titles: Set[str]) -> Table:
    """A view, or a spreadsheet, may have moved the titles. `titles` are the keys of its pages."""

    def matches(at: int) -> int:
        return len(titles & {row_key(row[at]) for row in table.rows if row[at:] and row[at]})

    if not titles or 2 * matches(0) >= len(titles):
        return table
    at = max(range(len(table.columns)), key=matches)
    if not at or 2 * matches(at) < min(len(titles), len(table.rows)):
        return table
    columns, *rows = (
        [*(r[at : at + 1] or [""]), *r[:at], *r[at + 1 :]] for r in [table.columns, *table.rows]
    )
    return replace(table, columns=columns, rows=rows)


def join_values(table: Table, pages: Mapping[str, str]) -> dict[str, str]:
    """The pages with each value on one line. Only the CSV file shows where a value ends."""
    values: dict[str, set[str]] = defaultdict(set)
    for title, *cells in table.rows:
        for name, cell in zip(table.columns[1:], cells, strict=False):
            if "\n" in cell:
                values[row_key(title)].add(f"{name}: {cell}")
    joined = {}
    for file, source in pages.items() if values else ():
        own = values.get(row_key(stated_title(source)), set())
        for value in sorted(own, key=len, reverse=True) if len(own) <= MOST_VALUES else ():
            source = source.replace(f"\n{value}", f"\n{one_line(value)}", 1)
        joined[file] = source
    return joined


def compare_rows(table: Table, pages: Mapping[str, str]) -> tuple[list[list[str]], list[str]]:
    """The rows that have no page, and the files of the pages that are no row: templates."""
    known = set(map(str.casefold, table.columns))
    rows: dict[str, list[list[str]]] = defaultdict(list)
    files: dict[str, list[str]] = defaultdict(list)
    for row in table.rows:
        rows[row_key(row[0])].append(row)
    for file, source in pages.items():
        files[row_key(stated_title(source))].append(file)

    def unpaired(
        rows: list[list[str]], files: list[str], least: float
    ) -> tuple[list[list[str]], list[str]]:
        """Pair each page with the row that has the most of its values, `least` of them or more."""
        if not (rows and files):
            return rows, files
        if len(rows) * len(files) > 10**6:
            return rows[len(files) :], []
        cells = [set(zip(table.columns[1:], map(row_key, row[1:]), strict=False)) for row in rows]
        scores = []
        for file in files:
            values = {(n, row_key(v)) for n, v in split_properties(pages[file], known)[0]}
            shares = (len(values & row) / len(values) if values else least for row in cells)
            scores += [(-share, at, file) for at, share in enumerate(shares) if share >= least]
        free_rows, free_files = dict(enumerate(rows)), dict.fromkeys(files)
        for _, at, file in sorted(scores):
            if at in free_rows and file in free_files:
                del free_rows[at], free_files[file]
        return list(free_rows.values()), list(free_files)

    spare_rows, spare_files = [], []
    for key in {**rows, **files}:
        if len(rows[key]) != len(files[key]):
            left = unpaired(rows[key], files[key], 0)
            spare_rows += left[0]
            spare_files += left[1]
    # A title that holds a date or a mention may be spelt in two ways.
    spare_rows, spare_files = unpaired(spare_rows, spare_files, 0.6)
    is_credible = table.is_whole and len(spare_files) <= max(FEW_TEMPLATES, len(pages) / 2)
    return spare_rows, spare_files if is_credible else []
