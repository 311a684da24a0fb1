"""Which table a question is about, if it is about any."""

import re
from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from functools import lru_cache

from agent.answer.database.parser import Likeness, parse_query
from agent.answer.database.query import Query, RowsAnswer, run
from agent.answer.expected import names_in
from agent.search import tables
from agent.search.index import SearchIndex
from agent.search.keywords import stems
from agent.words import is_chinese

MOST_TABLES = 3
_ALWAYS_TRIED = 12
_WHO_IS = re.compile(r"(?:[Ww]ho|[Ww]hat)(?: is|'s)(?: [A-Z]\w+)+\W*$|.*是谁\W*$")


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
            if self._is_sound(query, question):
                queries.append(query)
        if not queries:
            return None
        best = max(map(_fit, queries))
        queries = [query for query in queries if _fit(query) == best][:MOST_TABLES]
        answers = [run(query, is_chinese(question)) for query in queries]
        identities = [identity for answer in answers for identity in answer.identities]
        return RowsAnswer("\n\n".join(answer.text for answer in answers), identities)

    def _tables(self, found: Sequence[str]) -> list[tables.Table]:
        db = self._index.db
        if (generation := self._index.generation()) != self._generation:
            self._generation, self._largest = generation, tables.largest_sources(db, _ALWAYS_TRIED)
            self._load = lru_cache(64)(lambda source: tables.load_table(db, source))
        sources = dict.fromkeys([*tables.sources_on(db, found)[:_ALWAYS_TRIED], *self._largest])
        return list(filter(None, map(self._load, sources)))

    def _is_sound(self, query: Query, question: str) -> bool:
        """Whether the question asks this table for rows, with nothing in it left unanswered."""
        # The company's name adds no condition. Beside a filter on a column that the question names,
        # neither does one plain word, such as "contracts" in "Which contracts renew in May?"
        company = self._index.top_stems() & set(stems(" ".join(names_in(question))))
        left = [word for word in query.unexplained if not set(stems(word)) <= company]
        anchored = any(used.column is c for used in query.filters for c in query.mentioned)
        plain = all(
            re.search(rf"\b{re.escape(w)}\b", question)
            and w.isalpha()
            and w.isascii()
            and w != "not"
            for w in left
        )
        if query.names_a_row or len(left) > (anchored and plain):
            return False
        if query.operation not in ("list", "count") and not query.target:
            return False
        named = query.names_table or query.names_rows
        if query.operation == "list":
            return (
                query.is_question
                and not _WHO_IS.match(question)
                and (bool(query.filters) or _lists_all(query))
            )
        compares_named = any(column is query.target for column in query.mentioned)
        return named or compares_named or bool(query.filters)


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
        names_a_row=earlier.names_a_row or query.names_a_row,
        names_table=earlier.names_table or query.names_table,
        unexplained=earlier.unexplained + query.unexplained,
    )
