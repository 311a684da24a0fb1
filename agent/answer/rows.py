"""Answers that are a database's rows, or a count or total of them, under the filter used."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import lru_cache

from agent.answer.table_query import Likeness, Query, parse_query
from agent.search import tables
from agent.search.index import SearchIndex
from agent.search.keywords import stems
from agent.words import is_chinese

MOST_ROWS = 25
MOST_TABLES = 3
_ALWAYS_TRIED = 12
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
class RowsAnswer:
    text: str
    identities: list[str]
    """Of the pages that hold the rows; with no row, of one page of each table."""


class Databases:
    def __init__(self, index: SearchIndex, likeness: Likeness) -> None:
        self._index, self._likeness = index, likeness
        self._generation = -1

    def answer(
        self, question: str, earlier: str | None, found: Sequence[str], today: date
    ) -> RowsAnswer | None:
        """`found` names the pages that search gave. `earlier` is the question that this follows."""
        queries = []
        for table in self._tables(found):
            query = parse_query(question, table, today, self._likeness)
            if earlier and query.filters + query.mentioned + [query.operation] != ["list"]:
                query = _continued(parse_query(earlier, table, today, self._likeness), query)
            if self._is_sound(query):
                queries.append(query)
        if not queries:
            return None
        best = max(map(_fit, queries))
        queries = [query for query in queries if _fit(query) == best][:MOST_TABLES]
        answers = [_run(query, is_chinese(question)) for query in queries]
        identities = [identity for answer in answers for identity in answer.identities]
        return RowsAnswer("\n\n".join(answer.text for answer in answers), identities)

    def _tables(self, found: Sequence[str]) -> list[tables.Table]:
        db = self._index.db
        if (generation := self._index.generation()) != self._generation:
            self._generation, self._largest = generation, tables.largest_sources(db, _ALWAYS_TRIED)
            self._load = lru_cache(64)(lambda source: tables.load_table(db, source))
            self._top = {stem for title in self._index.top_titles() for stem in stems(title)}
        sources = dict.fromkeys([*tables.sources_on(db, found)[:_ALWAYS_TRIED], *self._largest])
        return list(filter(None, map(self._load, sources)))

    def _is_sound(self, query: Query) -> bool:
        """Whether the question asks this table for rows, with nothing in it left unanswered."""
        # The company's name adds no condition, but a row's makes it a question on that row.
        left = {stem for word in query.unexplained for stem in stems(word)}
        if not left <= self._top or (left and left & _title_stems(query.table)):
            return False
        if query.operation in ("sum", "average") and not query.target:
            return False
        named = query.names_table or query.names_rows
        if query.operation == "list":
            return query.is_question and (bool(query.filters) or _lists_all(query))
        return named or bool(query.filters or query.mentioned)


def _title_stems(table: tables.Table) -> set[str]:
    return set(stems(" ".join(table.titles)))


def _lists_all(query: Query) -> bool:
    return query.names_table and not query.mentioned and query.is_listing


def _fit(query: Query) -> tuple[bool, int, int]:
    return query.names_table, len(query.filters), len(query.mentioned)


def _continued(earlier: Query, query: Query) -> Query:
    """A follow-up keeps the filters that it does not replace."""
    own = [used.column for used in query.filters]
    kept = [used for used in earlier.filters if not any(used.column is c for c in own)]
    asks_anew = query.operation != "list" or query.is_listing
    return replace(
        query if asks_anew else earlier,
        filters=kept + query.filters,
        names_table=earlier.names_table or query.names_table,
        unexplained=earlier.unexplained + query.unexplained,
    )


def _run(query: Query, chinese: bool) -> RowsAnswer:
    table, target, words = query.table, query.target, _WORDS[chinese]
    rows, labels = query.rows(), [used.label for used in query.filters]
    lines = []
    if target:
        rows = [at for at in rows if target.values[at] is not None]
        values, label = (
            [target.values[at] for at in rows],
            words[query.operation].format(target.name),
        )
        if rows and query.operation in ("sum", "average"):
            total = sum(values) / (len(rows) if query.operation == "average" else 1)
            figure = f"{total:,.2f}".removesuffix(".00")
            lines.append(
                f"{label}: " + re.sub(r"-?\d[\d.,]*", figure, target.cells[rows[0]], count=1)
            )
        elif rows:
            extreme = max(values) if query.operation == "largest" else min(values)
            rows = [at for at in rows if target.values[at] == extreme]
            labels.append(label)
    where = f", {'; '.join(labels)}" if labels else ""
    lines.append(f"{table.name}{where}: {words['rows'].format(len(rows), len(table.titles))}")
    first = [*filter(None, [target]), *query.mentioned, *(used.column for used in query.filters)]
    columns = list({column.name: column for column in [*first, *table.columns]}.values())[:4]
    for at in rows[:MOST_ROWS]:
        cells = "; ".join(f"{c.name}: {c.cells[at][:80]}" for c in columns if c.cells[at])
        lines.append(f"- {table.titles[at]}" + f" ({cells})" * bool(cells))
    if len(rows) > MOST_ROWS:
        lines.append(words["more"].format(len(rows) - MOST_ROWS))
    identities = [table.identities[at] for at in rows[:MOST_ROWS] or [0]]
    return RowsAnswer("\n".join(lines), list(dict.fromkeys(identities)))
