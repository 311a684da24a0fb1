"""All the passages of a corpus, with how much study each deserves."""

import sqlite3
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from agent.hldp import Page
from agent.lessons.passages import Passage, passages_of
from agent.lessons.salience import saliences
from agent.words import terms

SMALLEST_DATABASE = 10


@dataclass
class PassageSet:
    passages: list[Passage] = field(default_factory=list)
    pages: list[int] = field(default_factory=list)
    """For each passage, the index of its page."""
    weights: list[float] = field(default_factory=list)
    page_weights: list[float] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._index = sqlite3.connect(":memory:")
        # The default tokenizer would break a Hindi or Thai term at each vowel mark.
        self._index.execute(
            "CREATE VIRTUAL TABLE passages USING fts5(terms, content='', tokenize='ascii')"
        )

    def add(self, passage: Passage, page: int) -> None:
        # A cell's subject is in its text already; a title would make its row's neighbours match.
        text = passage.text if passage.field else f"{passage.setting} {passage.text}"
        row = (len(self.passages), " ".join(terms(text)))
        self._index.execute("INSERT INTO passages (rowid, terms) VALUES (?, ?)", row)
        self.passages.append(passage)
        self.pages.append(page)

    def points_elsewhere(self, cues: Iterable[str], passage: int) -> bool:
        """Whether another passage has all of the cues too, and so would be another answer."""
        query = " ".join(f'"{term}"' for term in terms(" ".join(cues)))
        sql = "SELECT 1 FROM passages WHERE passages MATCH ? AND rowid != ? LIMIT 1"
        return not query or bool(self._index.execute(sql, (query, passage)).fetchone())


def make_passage_set(pages: Iterable[Page], weights: Sequence[float]) -> PassageSet:
    passage_set, seen = PassageSet(), set()
    families: list[str | None] = []
    for at, page in enumerate(pages):
        families.append(page.path.rpartition("/")[0] if page.properties else None)
        for passage in passages_of(page):
            # A short line such as "Done" means something else under each title.
            key = passage.text if len(passage.text) > 30 else (passage.title, passage.text)
            if key not in seen:  # Boilerplate is learnt once.
                seen.add(key)
                passage_set.add(passage, at)
    salient = zip(saliences(passage_set.passages), passage_set.pages, strict=True)
    passage_set.weights = [salience * weights[page] for salience, page in salient]
    factors = _database_factors(families, passage_set)
    passage_set.page_weights = [w * factor for w, factor in zip(weights, factors, strict=True)]
    passage_set.weights = [
        w * factors[p] for w, p in zip(passage_set.weights, passage_set.pages, strict=True)
    ]
    return passage_set


def _database_factors(families: list[str | None], passage_set: PassageSet) -> list[float]:
    """Scale each database down to half of the study, though never to under a tenth of its due."""
    mass: dict[str | None, float] = defaultdict(float)
    for page, weight in zip(passage_set.pages, passage_set.weights, strict=True):
        mass[families[page]] += weight
    total, rows = sum(mass.values()), Counter(families)
    factors = {
        family: min(1.0, max(0.1, (total - own) / own))
        for family, own in mass.items()
        if family is not None and rows[family] >= SMALLEST_DATABASE
    }
    return [factors.get(family, 1.0) if family else 1.0 for family in families]
