"""Which section answers a question, if any does: a weighted sum of a few kinds of evidence."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from agent.answer import expected
from agent.answer.intents import Request, checklist_part
from agent.answer.models import Models
from agent.search import keywords
from agent.search.hybrid import Hit
from agent.search.index import IndexedSection, SearchIndex
from agent.search.sections import is_outline, size
from agent.search.vectors import embedded_text
from agent.words import FUNCTION_WORDS, is_chinese, words

RERANKED = 20
READ = (2, 3)
"""How many sections the reader gets, and how many more if none of those is `SURE`."""
SURE = 2.0

# From `python -m benchmarks.fit_ranking tune`. A section answers if its sum is above 0.
SHORTLIST_WEIGHTS = {
    "reranker": 0.86,
    "similarity": 6.79,
    "rank": 25.8,
    "length": 0.52,
    "link": 5.82,
    "list": 0.81,
    "checklist": 6.8,
    "lacks_kind": -2.1,
    "own_words": 0.46,
    "titled": 2.67,
}
WEIGHTS = {
    "bias": -2.03,
    "reranker": 0.26,
    "similarity": 3.58,
    "rank": 10.76,
    "length": 0.36,
    "reader": 0.73,
    "read": -1.12,
    "unread_reranker": 0.44,
    "yes_no": -0.37,
    "yes_no_reader": 0.97,
    "lacks_kind": -3.55,
    "lacks_name": -0.75,
    "link": 2.42,
    "list": 0.8,
    "checklist": 3.2,
    "chinese": 0.4,
    "follows": -2.4,
    "own_words": 7.11,
    "summary": 0.06,
    "titled": 4.21,
}
# Without the reranker, nearly all of the question's words have to be there.
KEYWORD_WEIGHTS = {
    "bias": -6.0,
    "coverage": 10.0,
    "lacks_kind": -5.0,
    "rank": 5.0,
    "follows": 1.0,
    "checklist": 2.0,
}
PREFERENCES = {"archived": -3.0, "high_quality": 0.3, "named": 3.0}
"""These order the sections that answer, and make none answer."""
_TYPICAL_SIMILARITY = 0.45
_FRAMING = frozenset(keywords.stems(expected.FRAMING))


@dataclass(frozen=True)
class Candidate:
    section: IndexedSection
    evidence: dict[str, float]

    @property
    def score(self) -> float:
        return self.weighed(WEIGHTS if "reranker" in self.evidence else KEYWORD_WEIGHTS)

    def weighed(self, weights: Mapping[str, float]) -> float:
        return sum(weight * self.evidence.get(name, 0) for name, weight in weights.items())


def rank(
    request: Request, hits: Sequence[Hit], index: SearchIndex, models: Models
) -> list[Candidate]:
    """The best few, the best first."""
    found = shortlist(request, hits, index, models)
    if models.reranker:
        found = found[: sum(READ)]
        for start, end in ((0, READ[0]), (READ[0], sum(READ))):
            _read(request, found[start:end], models)
            if any(c.score > SURE and c.section.standing >= 0 for c in found[:end]):
                found = found[:end]
                break
    return sorted(found, key=lambda c: -c.score - c.weighed(PREFERENCES))


def shortlist(
    request: Request, hits: Sequence[Hit], index: SearchIndex, models: Models
) -> list[Candidate]:
    # "And when?" has no words of its own.
    wanted = keywords.stems(request.subject) or keywords.stems(request.query)
    counts, total = keywords.counts(index.db, wanted), index.section_count()
    # In a tiny corpus every word would seem common.
    rarities = {t: keywords.rarity(n, total + 20) for t, n in counts.items() if t not in _FRAMING}
    names = set(keywords.stems(" ".join(expected.names_in(request.own)))) - index.top_stems()
    if expected.wants_detail(request.own) and not request.is_summary:
        hits = [hit for hit in hits if not is_outline(hit.section.text)]
    found = [Candidate(hit.section, _evidence(request, hit, rarities, names)) for hit in hits]
    if found and models.reranker:
        for each, score in zip(found, models.reranker(request.query, _texts(found)), strict=True):
            each.evidence.update(reranker=score, unread_reranker=score)
    return sorted(found, key=lambda c: -c.weighed(SHORTLIST_WEIGHTS) - c.weighed(PREFERENCES))


def _read(request: Request, candidates: Sequence[Candidate], models: Models) -> None:
    """The reader knows English only, and judges questions, not subjects."""
    if request.is_summary or not _is_english(request.query):
        return
    readable = [each for each in candidates if _is_latin(each.section.text)]
    if readable and models.reader:
        for each, odds in zip(
            readable, models.reader(request.query, _texts(readable)), strict=True
        ):
            each.evidence.update(read=1, reader=odds, unread_reranker=0)
            # To these the reader would rather say no than "unanswerable".
            if expected.is_yes_or_no(request.own):
                each.evidence.update(yes_no=1, yes_no_reader=min(odds, 2))


def _texts(candidates: Sequence[Candidate]) -> list[str]:
    return [embedded_text(c.section.title, c.section.heading, c.section.text) for c in candidates]


def _is_latin(text: str) -> bool:
    letters = [letter for letter in text if letter.isalpha()]
    return sum(letter <= "\u024f" for letter in letters) >= 0.9 * len(letters)


def _is_english(question: str) -> bool:
    own = [word.casefold() for word in words(question)]
    return _is_latin(question) and not FUNCTION_WORDS.isdisjoint(own)


def _evidence(
    request: Request, hit: Hit, rarities: Mapping[str, float], names: set[str]
) -> dict[str, float]:
    def share_in(text: str) -> float:
        held = rarities.keys() & keywords.stems(text)
        return sum(rarities[term] for term in held) / (sum(rarities.values()) or 1)

    section, own = hit.section, request.own
    place = f"{section.path} {section.title} {section.heading}"
    heading = set(keywords.stems(section.heading.rpartition(" > ")[2] or section.title))
    coverage = share_in(f"{place} {section.text}")
    return {
        "bias": 1,
        "archived": section.standing < 0,
        "high_quality": section.standing > 0,
        "rank": hit.score,
        "similarity": _TYPICAL_SIMILARITY if hit.similarity is None else hit.similarity,
        "coverage": coverage,
        "length": math.log(20 + size(section.text)) - 5,
        "lacks_kind": expected.lacks_kind(own, f"{section.heading}\n{section.text}"),
        "link": expected.gives_link(own, section.text),
        "list": expected.gives_list(own, section.text),
        "named": len(heading) > 1 and heading <= set(keywords.stems(own)),
        "checklist": checklist_part(own, section.text) is not None,
        "lacks_name": _is_latin(section.text)
        and not names <= set(keywords.stems(f"{place} {section.text}")),
        "chinese": is_chinese(section.text) and is_chinese(own),
        "follows": bool(request.earlier),
        "own_words": bool(request.earlier) * (coverage if keywords.stems(own) else 1 / 3),
        "summary": request.is_summary,
        "titled": request.is_summary * share_in(place),
    }
