"""How likely a passage is to be asked about. Recall takes many lessons, so they go to those."""

import re
from collections import Counter
from collections.abc import Sequence

from agent.lessons.passages import Passage
from agent.lessons.spans import spans
from agent.words import terms, without_addresses, words

PLAIN = 1 / 3
LABEL = 1 / 10
_ENDINGS = tuple(".!;,。！；，")
_NAME_AND_VALUE = re.compile(r".{1,30}(: |：).{1,30}")


def saliences(passages: Sequence[Passage]) -> list[float]:
    """1 for a cell, or a statement with a number or a telling name; less for the others."""
    marks = [_marks(passage) for passage in passages]
    mentions = Counter(name for names, _ in marks for name in names)
    # The company's own name is in every other sentence, and singles out none of them.
    rare = max(10, len(passages) // 100)
    found = []
    for passage, (names, has_figure) in zip(passages, marks, strict=True):
        if passage.field:
            found.append(1.0)
        elif _is_label(passage.text, names, has_figure):
            found.append(LABEL)
        else:
            found.append(1.0 if has_figure or any(mentions[n] <= rare for n in names) else PLAIN)
    return found


def _marks(passage: Passage) -> tuple[set[str], bool]:
    """Its names, and whether it has a date, an amount or a number."""
    if passage.field:
        return set(), False
    text = without_addresses(passage.text)
    marked = spans(text)
    names = [text[start:end] for start, end, kind in marked if kind in ("name", "person")]
    return {name.removesuffix("'s").removesuffix("’s") for name in names}, len(names) < len(marked)


def _is_label(text: str, names: set[str], has_figure: bool) -> bool:
    """A line that points at something and states nothing: a caption, a lead-in, a link's title."""
    text = without_addresses(text).strip()
    if text.endswith((":", "：", "?", "？")):
        return not (has_figure or names) or len(terms(text)) < 4
    if not any(map(str.isalpha, text)):
        return True
    if text.endswith(_ENDINGS) or _NAME_AND_VALUE.fullmatch(text):
        return False
    count = len(words(text))
    in_title_case = count > 4 and sum(len(name.split()) for name in names) > 0.6 * count
    return in_title_case or (len(terms(text)) < 4 and not (has_figure or names))
