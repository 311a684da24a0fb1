"""A query on one table, and its answer: rows, or a count or total, under the filter used."""

import re
from collections import Counter
from dataclasses import dataclass, field
from typing import Literal

from agent.search.tables import Column, Table

MOST_ROWS = 25
Operation = Literal["list", "count", "sum", "average", "largest", "smallest", "count by"]
_WORDS = {
    False: {
        "rows": "{} of {} rows",
        "more": "… and {} more",
        "sum": "Total {}",
        "average": "Average {}",
        "largest": "largest {}",
        "smallest": "smallest {}",
    },
    True: {
        "rows": "{1} 条中的 {0} 条",
        "more": "……另有 {} 条",
        "sum": "{}合计",
        "average": "{}平均",
        "largest": "{}最大",
        "smallest": "{}最小",
    },
}


@dataclass(frozen=True)
class Filter:
    column: Column
    label: str
    rows: frozenset[int]


@dataclass
class Query:
    table: Table
    filters: list[Filter] = field(default_factory=list)
    operation: Operation = "list"
    target: Column | None = None
    """What is added up or compared."""
    limit: int = 1
    """How many of the largest or smallest."""
    mentioned: list[Column] = field(default_factory=list)
    names_table: bool = False
    names_rows: bool = False
    """It says "tasks" or the like, which fits any table."""
    names_a_row: bool = False
    is_question: bool = False
    is_listing: bool = False
    """It asks for rows in so many words."""
    unexplained: list[str] = field(default_factory=list)

    def rows(self) -> list[int]:
        return [
            at for at in range(len(self.table.titles)) if all(at in f.rows for f in self.filters)
        ]


@dataclass(frozen=True)
class RowsAnswer:
    text: str
    identities: list[str]
    """Of the pages that hold the rows; with no row, of one page of each table."""


def run(query: Query, chinese: bool) -> RowsAnswer:
    table, target, words = query.table, query.target, _WORDS[chinese]
    rows, labels, lines = query.rows(), [used.label for used in query.filters], []
    if target and query.operation == "count by":
        counts = Counter(option for at in rows for option in target.values[at])
        lines = [f"{target.name} = {option}: {n}" for option, n in counts.most_common(MOST_ROWS)]
    elif target and (rows := [at for at in rows if target.values[at] is not None]):
        values, label = (
            [target.values[at] for at in rows],
            words[query.operation].format(target.name),
        )
        if query.operation in ("sum", "average"):
            total = sum(values) / (len(rows) if query.operation == "average" else 1)
            figure = f"{total:,.2f}".removesuffix(".00")
            lines = [f"{label}: " + re.sub(r"-?\d[\d.,]*", figure, target.cells[rows[0]], count=1)]
        else:
            rows.sort(key=target.values.__getitem__, reverse=query.operation == "largest")
            extremes = {target.values[at] for at in rows[: query.limit]}
            rows = [at for at in rows if target.values[at] in extremes]
            labels.append(label)
    where = f", {'; '.join(labels)}" if labels else ""
    lines.append(f"{table.name}{where}: {words['rows'].format(len(rows), len(table.titles))}")
    if query.operation != "count by":
        lines += _row_lines(query, rows[:MOST_ROWS])
        lines += [words["more"].format(len(rows) - MOST_ROWS)] * (len(rows) > MOST_ROWS)
    identities = [table.identities[at] for at in rows[:MOST_ROWS] or [0]]
    return RowsAnswer("\n".join(lines), list(dict.fromkeys(identities)))


def _row_lines(query: Query, rows: list[int]) -> list[str]:
    """Each row with four of its cells, those that were asked about first."""
    asked = [*filter(None, [query.target]), *query.mentioned, *(f.column for f in query.filters)]
    columns = list({column.name: column for column in [*asked, *query.table.columns]}.values())[:4]
    lines = []
    for at in rows:
        cells = "; ".join(f"{c.name}: {c.cells[at][:80]}" for c in columns if c.cells[at])
        lines.append(f"- {query.table.titles[at]}" + f" ({cells})" * bool(cells))
    return lines
