"""Keywords and vectors together, by reciprocal rank."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from agent.search import keywords
from agent.search.index import IndexedSection, SearchIndex
from agent.search.vectors import VectorIndex, Vectors

_DEPTH = 50
_KEYWORD_WEIGHT = 0.6
_STANDING = {-1: 0.6, 0: 1.0, 1: 1.1}


@dataclass(frozen=True)
class Hit:
    section: IndexedSection
    score: float
    similarity: float | None
    """The cosine to the first query; None until the section has its vector."""


def search(
    index: SearchIndex,
    vectors: VectorIndex | None,
    queries: Sequence[str],
    embedded: Sequence[Vectors],
    count: int,
) -> list[Hit]:
    """The first query counts twice as much as each of the others."""
    scores: Counter[int] = Counter()
    for at, query in enumerate(queries):
        rankings = [(_KEYWORD_WEIGHT, keywords.ranked(index.db, query, _DEPTH))]
        rankings += [(1.0, vectors.ranked(embedded[at], _DEPTH))] if vectors else []
        for weight, ids in rankings:
            scores.update(
                {id: weight / (10 + rank) / (2 if at else 1) for rank, id in enumerate(ids)}
            )
    sections = index.sections([id for id, _ in scores.most_common(max(_DEPTH, 2 * count))])
    cosines = vectors.similarities(embedded[0], [s.id for s in sections]) if vectors else {}
    hits = [Hit(s, scores[s.id] * _STANDING[s.standing], cosines.get(s.id)) for s in sections]
    distinct: dict[str, Hit] = {}  # A footer stands on many pages.
    for hit in sorted(hits, key=lambda hit: -hit.score):
        text = hit.section.text
        distinct.setdefault(text if len(text) > 80 else f"{hit.section.id}", hit)
    return list(distinct.values())[:count]
