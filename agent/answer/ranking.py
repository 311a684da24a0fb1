"""Which section answers a question, if any does: a weighted sum of a few kinds of evidence."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from agent.answer.intents import checklist_part
from agent.answer.models import Models
from agent.lessons.spans import spans
from agent.search import keywords
from agent.search.hybrid import Hit
from agent.search.index import IndexedSection, SearchIndex
from agent.search.sections import size
from agent.search.vectors import embedded_text
from agent.words import FUNCTION_WORDS, is_chinese, words

RERANKED = 16
READ = 4
# From `python -m benchmarks.asking fit`. A section answers if its sum is above 0.
WEIGHTS: Mapping[str, float] = {
    "bias": -8.0,
    "reranker": 0.4,
    "similarity": 7.0,
    "length": 0.6,
    "reader": 0.23,
}
KEYWORD_WEIGHTS: Mapping[str, float] = {
    "bias": -6.0,
    "coverage": 10.0,
    "lacks_kind": -3.0,
    "rank": 5.0,
}
"""Without the reranker."""
STANDING = {-1: -3.0, 0: 0.0, 1: 0.3}
"""Orders the sections that answer."""
_TYPICAL_SIMILARITY = 0.45
_AMOUNT = (
    r"\d|\b(?:one|once|twice|half|two|three|four|five|six|seven|eight"
    r"|nine|ten|twelve|free|unlimited)\b|[一两二三四五六七八九十百千万半]|免费"
)
_ASKS_FOR = {
    r"\bhow (?:many|much|long|old|big|large|far)\b|\b(?:percent\w*|number"
    r"|price|cost|fee|rate|budget|allowance|limit)\b|多少|多久|多长|几": _AMOUNT,
    r"\bhow much\b(?! time| notice| holiday| leave| vacation)"
    r"|\b(?:price|budget|allowance|salary of)\b|多少钱": r"[€$£¥%元块]|euro|dollar|pound"
    r"|free|免费|\d{3}|\d,\d",
    r"\bpercent|百分": r"%|percent|百分|成",
    r"\bwhat time\b|几点": r"\d[:.]\d\d|\d ?(?:[ap]m|o' ?clock|点)"
    r"|noon|midnight|[一二三四五六七八九十两]点",
    r"\b(?:link|url|website)\b|链接|网址": r"https?://|www\.|\w\.[a-z]{2,4}\b",
    r"\bphone number\b|电话": r"\d[\d -]{2,}\d",
}
_ASKS_FOR_LINK = re.compile(r"(?i)\b(?:link|url|website|site|form|where (?:can|do))\b|链接|网址")
_ASKS_FOR_LIST = re.compile(
    r"(?i)\b(?:how (?:do|can|should|to)|steps|what (?:are|do i"
    r"|should)|which \w+s|list)\b|怎么|如何|哪些|流程|步骤"
)
_ASKS_FOR_NAME = re.compile(r"(?i)\b(?:who|called|name)\b")
_FRAMING = frozenset(keywords.stems("long often name called known kind tell explain get need"))


@dataclass(frozen=True)
class Candidate:
    section: IndexedSection
    evidence: dict[str, float]

    @property
    def score(self) -> float:
        weights = WEIGHTS if "reranker" in self.evidence else KEYWORD_WEIGHTS
        return sum(weight * self.evidence.get(name, 0) for name, weight in weights.items())


def rank(
    question: str, own: str, hits: Sequence[Hit], index: SearchIndex, models: Models
) -> list[Candidate]:
    """The best first. `question` holds what a follow-up refers to, and `own` is its own words."""
    counts, total = keywords.counts(index.db, keywords.stems(own)), index.section_count()
    rarities = {t: keywords.rarity(n, total + 20) for t, n in counts.items() if t not in _FRAMING}
    found = [Candidate(hit.section, _evidence(own, hit, rarities)) for hit in hits]
    if found and models.reranker:
        for candidate, score in zip(found, models.reranker(question, _texts(found)), strict=True):
            candidate.evidence["reranker"] = score
        found = sorted(found, key=_merit, reverse=True)[:READ]
        readable = [c for c in found if _is_english(question) and not is_chinese(c.section.text)]
        if readable and models.reader:
            for candidate, (span, margin) in zip(
                readable, models.reader(question, _texts(readable)), strict=True
            ):
                candidate.evidence.update(_reading(own, span, margin))
    return sorted(found, key=_merit, reverse=True)


def _merit(candidate: Candidate) -> float:
    return candidate.score + STANDING[candidate.section.standing]


def _texts(candidates: Sequence[Candidate]) -> list[str]:
    return [embedded_text(c.section.title, c.section.heading, c.section.text) for c in candidates]


def _is_english(question: str) -> bool:
    own = [word.casefold() for word in words(question)]
    return all(map(str.isascii, filter(str.isalpha, own))) and not FUNCTION_WORDS.isdisjoint(own)


def _lacks_kind(question: str, text: str) -> bool:
    """Whether the question asks for an amount, a time or a link, and the text has none."""
    return any(
        re.search(asks, question, re.I) and not re.search(gives, text, re.I)
        for asks, gives in _ASKS_FOR.items()
    )


def _evidence(question: str, hit: Hit, rarities: Mapping[str, float]) -> dict[str, float]:
    section = hit.section
    held = set(keywords.stems(f"{section.path} {section.heading} {section.text}"))
    items = len(re.findall(r"(?m)^\s*(?:-|\d+\.) ", section.text))
    return {
        "bias": 1.0,
        "rank": hit.score,
        "similarity": _TYPICAL_SIMILARITY if hit.similarity is None else hit.similarity,
        "coverage": sum(r for t, r in rarities.items() if t in held)
        / (sum(rarities.values()) or 1),
        "length": math.log(20 + size(section.text)) - 5,
        "lacks_kind": _lacks_kind(question, section.text),
        "link": bool(_ASKS_FOR_LINK.search(question)) and "://" in section.text,
        "list": bool(_ASKS_FOR_LIST.search(question)) and items > 1,
        "checklist": checklist_part(question, section.text) is not None,
        "wants_fact": any(re.search(asks, question, re.I) for asks in _ASKS_FOR),
    }


def _reading(question: str, span: str, margin: float) -> dict[str, float]:
    new = set(keywords.stems(span)) - set(keywords.stems(question))
    named = any(kind in ("name", "person") for *_, kind in spans(f"a {span}"))
    wrong = (
        not new
        or _lacks_kind(question, span)
        or (bool(_ASKS_FOR_NAME.search(question)) and not named)
    )
    short = bool(_ASKS_FOR_NAME.search(question)) or any(
        re.search(a, question, re.I) for a in _ASKS_FOR
    )
    margin = max(-12.0, margin)
    return {
        "read": 1.0,
        "reader": margin,
        "reader_on_fact": margin * short,
        "wrong_span": wrong and short,
    }
