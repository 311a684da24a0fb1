"""Which language a passage is in, as far as the question frames need to know."""

from functools import lru_cache
from typing import Literal

import regex

from agent.lessons.passages import Passage
from agent.words import (
    KANA,
    has_english_word,
    is_chinese,
    is_function_word,
    without_addresses,
    words,
)

Language = Literal["english", "chinese", "other"]

FEW_WORDS = 6
ENGLISH_SHARE = 0.25
"""A text with this share of English function words needs no closer look on an English page."""
MARGIN = 20
"""How much likelier than English, in log units, another language must be. Names reach less."""
_KANA = regex.compile(f"[{KANA}]")
_OTHER_SCRIPT = regex.compile(r"[\p{L}--\p{Latin}--\p{Han}]", regex.V1)
_ANY_BUT_LATIN = regex.compile(r"[\p{L}--\p{Latin}]", regex.V1)


@lru_cache(maxsize=2**16)
def language_of(passage: Passage) -> Language:
    """A few words, or characters that Chinese and Japanese share, go with their page."""
    text = without_addresses(passage.text)
    if is_chinese(text):
        is_japanese = len(_KANA.findall(passage.opening)) * 8 > len(passage.opening)
        return "other" if is_japanese else "chinese"
    if len(words(text)) < FEW_WORDS and not _in_other_script(text):
        text += " " + without_addresses(passage.opening)
    return "other" if _in_other_script(text) or not _is_english(text, passage) else "english"


def _in_other_script(text: str) -> bool:
    letters = _ANY_BUT_LATIN if _KANA.search(text) else _OTHER_SCRIPT
    return 8 * len(letters.findall(text)) > len(text)


def _is_english(text: str, passage: Passage) -> bool:
    latin = [word for word in words(text) if word.isalpha() and word[0] < "\u0250"]
    only_names = not any(map(str.islower, latin))
    has_share = sum(map(is_function_word, latin)) >= ENGLISH_SHARE * len(latin)
    if only_names or (has_share and has_english_word(f"{text} {passage.opening}")):
        return True
    import py3langid  # Its model takes most of a second to load.

    scores = dict(py3langid.rank(" ".join(latin)))
    return bool(max(scores.values()) - scores["en"] < MARGIN)
