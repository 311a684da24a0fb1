"""The parts of a sentence that people ask for: names, amounts, dates."""

import re
from typing import Literal, NamedTuple

from agent.words import HAN, KANA, is_function_word

Kind = Literal["time", "duration", "money", "number", "person", "name", "thing"]

_MONTH = "January|February|March|April|May|June|July|August|September|October|November|December"
_NUMBER = r"(?:\d+(?:[.,]\d+)*|\b(?:two|three|four|five|six|seven|eight|nine|ten|twelve)\b)"
_HAN_NUMBER = r"(?:\d+(?:[.,]\d+)*|[两三四五六七八九十][一二三四五六七八九十百千]*)"
_CAPITAL = rf"[A-ZÀ-Þ][^\W{HAN}{KANA}]*(?:[-'’][^\W{HAN}{KANA}]+)*"
_PATTERNS: dict[Kind, str] = {
    "time": rf"(?:\d\d?(?:st|nd|rd|th)? )?\b(?:{_MONTH})\b(?: \d\d?\b,?)?(?: \d{{4}})?"
    r"|\b(?:Mon|Tues|Wednes|Thurs|Fri|Satur|Sun)days?|\d\d?:\d\d|\d{4}-\d\d-\d\d"
    r"|(?:\d{4}年)?\d\d?月(?:\d\d?[日号])?|(?:周|星期)[一二三四五六日天]|\b(?:19|20)\d\d(?!\d)",
    "duration": rf"{_NUMBER} (?:working )?(?:second|minute|hour|day|week|month|year)s?\b"
    rf"|{_HAN_NUMBER}个?(?:秒|分钟|小时|工作日|天|周|月|年)",
    "money": rf"[€$£¥] ?{_NUMBER}|{_NUMBER} (?:euro|dollar|pound)s?\b|{_HAN_NUMBER}[万亿]?[元块]",
    "number": rf"{_NUMBER}(?:%|st\b|nd\b|rd\b|th\b)?",
    "name": rf"{_CAPITAL}(?: {_CAPITAL})*|#[\w-]+|[\w.]+@[\w.]+\w"
    r"|(?<=[“「《\"])[^”」》\"]{2,24}(?=[”」》\"])",
}
_SPAN = re.compile("|".join(f"(?P<{kind}>{pattern})" for kind, pattern in _PATTERNS.items()))
_ITEM_NUMBER = re.compile(r"\d{1,3}\. ")  # It numbers a step, and is no fact to ask for.
_SENTENCE_START = re.compile(r"(?:^|[:(] ?)\W*$")


class Span(NamedTuple):
    start: int
    end: int
    kind: Kind


def spans(text: str) -> list[Span]:
    found = []
    label = _ITEM_NUMBER.match(text)
    text = " " * label.end() + text[label.end() :] if label else text
    for match in _SPAN.finditer(text):
        kind: Kind = next(kind for kind in _PATTERNS if match[kind])
        start, parts = match.start(), match[0].split(" ")
        if kind == "name" and match[0][0].isupper():
            if is_function_word(parts[0]):
                start += len(parts.pop(0)) + 1
            elif len(parts) == 1 and _SENTENCE_START.search(text, 0, start):
                continue  # Any word has a capital there.
            kind = "person" if len(parts) == 2 else "name"
        if parts:
            found.append(Span(start, match.end(), kind))
    return found
