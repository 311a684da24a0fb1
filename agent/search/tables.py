"""Databases and the tables in pages, as rows under typed columns."""

import json
import re
import sqlite3
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime
from functools import cached_property
from typing import Any, Literal

from agent.hashing import digest
from agent.hldp import HEADINGS, Page
from agent.hldp.page import SCHEME
from agent.search.keywords import stems
from agent.search.sections import is_table, table_cells

SCHEMA = """
CREATE TABLE rows (page, source, name, title, cells);
CREATE INDEX row_pages ON rows (page);
CREATE INDEX row_sources ON rows (source);
"""
FEWEST_ROWS, MOST_COLUMNS = 2, 60
_NUMBER = re.compile(r"(\D{0,4}?)(-?\d[\d.,]*) ?(\D{0,12})")
# Each way of writing numbers, as the separator of thousands and the decimal point.
_SEPARATORS = ((",", "."), (".", ","))
_DATE = re.compile(r"\w+\.? \d\d?, \d{4}|\d\d? \w+ \d{4}|\d+[-/.年]\d+[-/.月]\d+")
_DATE_FORMATS = ("%Y %m %d", "%B %d %Y", "%b %d %Y", "%d %B %Y", "%d %m %Y", "%m %d %Y")
_TICKS = {"yes": True, "no": False, "true": True, "false": False, "是": True, "否": False}


@dataclass(frozen=True)
class Column:
    name: str
    kind: Literal["number", "date", "checkbox", "text"]
    cells: Sequence[str]
    values: Sequence[Any]
    """A float, date or bool for each row, or None; for text, the options that its cell lists."""


@dataclass(frozen=True)
class Table:
    name: str
    titles: Sequence[str]
    identities: Sequence[str]
    """Of each row's page."""
    columns: Sequence[Column]

    @cached_property
    def title_stems(self) -> set[str]:
        return set(stems(" ".join(self.titles)))


def rows_of(page: Page, identity: str) -> Iterator[tuple[str, str, str, str]]:
    """Each row's table (a hash, and its name), its title, and its cells as JSON."""
    parent = page.path.removeprefix(SCHEME).rpartition("/")[0]
    if page.properties and parent:
        name = parent.rpartition("/")[2]
        yield digest(parent), name, page.title, json.dumps(page.properties, ensure_ascii=False)
    heading = ""
    for at, block in enumerate(page.walk()):
        if block.tag in HEADINGS:
            heading = f" > {block.text[:120]}"
        elif is_table(block):
            header, rows = table_cells(block.text.split("\n"))
            for row in rows if header else ():
                cells = json.dumps([*zip(header[1:], row[1:], strict=False)], ensure_ascii=False)
                name = f"{page.title[:120]}{heading} ({header[0][:60]})"
                yield digest(f"{identity} {at}"), name, row[0], cells


def sources_on(db: sqlite3.Connection, identities: Sequence[str]) -> list[str]:
    sql = "SELECT DISTINCT source FROM rows JOIN pages ON page = id WHERE identity = ? LIMIT 5"
    return [source for identity in identities for [source] in db.execute(sql, [identity])]


def largest_sources(db: sqlite3.Connection, count: int) -> list[str]:
    sql = "SELECT source FROM rows GROUP BY source ORDER BY count(*) DESC LIMIT ?"
    return [source for [source] in db.execute(sql, [count])]


def load_table(db: sqlite3.Connection, source: str) -> Table | None:
    """Without its archived rows, as Notion shows it."""
    rows = db.execute(
        "SELECT name, rows.title, identity, cells FROM rows JOIN pages ON page = id "
        "WHERE source = ? AND standing >= 0 ORDER BY rows.rowid",
        [source],
    ).fetchall()
    if len(rows) < FEWEST_ROWS:
        return None
    names, titles, identities, stored = zip(*rows, strict=True)
    cells = [dict(json.loads(row)) for row in stored]
    counts = Counter(name for row in cells for name in row if name)
    # Pages that only begin like rows each bring names of their own.
    commonest = dict(counts.most_common(MOST_COLUMNS))
    columns = [name for name in counts if name in commonest]
    typed = [_column(name, [row.get(name, "") for row in cells]) for name in columns]
    return Table(names[0], titles, identities, typed)


def _column(name: str, cells: Sequence[str]) -> Column:
    given = {cell for cell in cells if cell.strip("-–— ")}
    if given and all(cell.casefold() in _TICKS for cell in given):
        return Column(name, "checkbox", cells, [_TICKS.get(c.casefold(), False) for c in cells])
    if dates := _dates(given):
        return Column(name, "date", cells, list(map(dates.get, cells)))
    if numbers := _numbers(given):
        return Column(name, "number", cells, list(map(numbers.get, cells)))
    return Column(name, "text", cells, [cell.split(", ") if cell else [] for cell in cells])


def _dates(cells: set[str]) -> dict[str, date]:
    """A range counts by its end. Empty if 01/02 could be either month throughout."""
    days = {cell: _DATE.findall(cell) if _DATE.match(cell) else [] for cell in cells}
    if not all(days.values()):
        return {}
    plain = {cell: " ".join(re.findall(r"\d+|[A-Za-z]+", day[-1])) for cell, day in days.items()}
    readings = []
    for form in _DATE_FORMATS:
        with suppress(ValueError):
            read = {day: datetime.strptime(day, form).date() for day in set(plain.values())}
            readings += [read] * (read not in readings)
    return {cell: readings[0][day] for cell, day in plain.items()} if len(readings) == 1 else {}


def _numbers(cells: set[str]) -> dict[str, float]:
    """Empty unless all have one unit: 35 minutes is not more than 14 hours."""
    parts = {cell: match for cell in cells if (match := _NUMBER.fullmatch(cell))}
    units = {(match[1].lstrip("-"), match[3].removesuffix("s")) for match in parts.values()}
    if len(parts) < len(cells) or len(units) != 1:
        return {}
    for group, point in _SEPARATORS:
        form = re.compile(rf"-?(?:\d{{1,3}}(?:[{group}]\d{{3}})+|\d+)(?:[{point}]\d+)?")
        if all(form.fullmatch(match[2]) for match in parts.values()):
            return {
                cell: float(match[2].replace(group, "").replace(point, "."))
                * (-1 if match[1].startswith("-") else 1)
                for cell, match in parts.items()
            }
    return {}
