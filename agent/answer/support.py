"""How well a passage bears out an answer to a question."""

import re

from agent.answer.search import AROUND, Hit
from agent.lessons.spans import spans
from agent.lessons.thesaurus import Thesaurus
from agent.words import is_chinese, terms

ENOUGH = 0.55
RIGHT_KIND = 0.15
_UNRELATED, _SYNONYMS = 0.15, 0.5
_AMOUNTS = {"number", "money", "duration", "time"}
_ASKS_FOR = (
    (r"(?i)\bhow (many|much|long|often|large|big)\b|多少|多久|多长", _AMOUNTS),
    (r"(?i)^when\b|什么时候|哪天", {"time", "duration"}),
    (r"(?i)^who\b", {"person", "name"}),
)
# These say what kind of answer is wanted, and a passage has no need to repeat them.
_FRAMING = frozenset(
    {"long", "often", "name", "called", "call", "known", "kind", "tell", "explain"}
)


def support(question: str, hit: Hit, thesaurus: Thesaurus) -> float:
    """The share of the question's meaning that it holds, and more for the right kind of fact."""
    own, around = terms(hit.text), hit.around.split()
    held = total = 0.0
    for term, (rarity, found) in hit.query_terms.items():
        if term in _FRAMING:
            continue
        weight = rarity * thesaurus.rarity(term)
        if is_chinese(term) and not found:  # Such a pair often straddles two words.
            weight *= 0.4
        near = _likeness(term, own, thesaurus), AROUND * _likeness(term, around, thesaurus)
        held += weight * max(found, *near)
        total += weight
    return held / (total or 1) + RIGHT_KIND * _has_the_kind(question, hit.text)


def _likeness(term: str, others: list[str], thesaurus: Thesaurus) -> float:
    closeness = thesaurus.closeness(term, others)
    return min(1.0, max(0.0, (closeness - _UNRELATED) / (_SYNONYMS - _UNRELATED)))


def _has_the_kind(question: str, text: str) -> bool:
    asked = question.casefold()
    kinds = {kind for start, end, kind in spans(text) if text[start:end].casefold() not in asked}
    return all(kinds & wanted for pattern, wanted in _ASKS_FOR if re.search(pattern, question))


def agreement(said: str, passage: str) -> float:
    ours, theirs = set(terms(said)), set(terms(passage))
    return len(ours & theirs) / max(1, len(ours | theirs))


def says_the_same(said: str, passage: str) -> bool:
    """One wrong name or number is enough to make it another statement."""
    ours = set(terms(said))
    # The length limit may have cut the last word short.
    return bool(ours) and (passage.startswith(said) or ours <= set(terms(passage)))
