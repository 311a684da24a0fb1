"""Words and sentences, in any script."""

import re
import unicodedata
from collections.abc import Iterator

import regex
import sentencex
from icu4py.breakers import WordBreaker

HAN = r"\u3005\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003134f"
KANA = r"\u3041-\u3096\u3099\u309a\u30a1-\u30fa\u30fc\uff66-\uff9f"
_THAI_LAO_BURMESE_KHMER = r"\u0e01-\u0e3a\u0e40-\u0e4e\u0e81-\u0ece\u1000-\u103f\u1780-\u17d3"
_UNSPACED = KANA + _THAI_LAO_BURMESE_KHMER
_HAN, _KANA = re.compile(f"[{HAN}]"), re.compile(f"[{KANA}]")
_NEEDS_DICTIONARY = re.compile(f"[{_UNSPACED}]")
_IN_PAIRS = re.compile(rf"[{HAN}\uac00-\ud7a3]")  # Korean joins its particles to the word.
# Vowel marks and joiners go on with a word, but start none.
_MARK = rf"[[\p{{M}}\u200c\u200d]--[\ufe0f\u20e3{_UNSPACED}]]"
_LETTER = rf"[\p{{L}}--[{HAN}{_UNSPACED}]]"
_PART = rf"[{_LETTER}\p{{N}}_][{_LETTER}\p{{N}}_{_MARK}]*"
_UNIT = regex.compile(
    rf"[{HAN}]|[{_UNSPACED}]\p{{M}}*|\d+(?:[.:]\d+)*|{_LETTER}[{_LETTER}{_MARK}]*", regex.V1
)
_WORD = regex.compile(
    rf"[{HAN}]+|[{_UNSPACED}]+|[#€$£¥@]?{_PART}(?:[-'’.,:/&]{_PART})*%?", regex.V1
)
# A thousands separator, and the vowel points that Hebrew and Arabic may write or leave out.
_OPTIONAL = re.compile(r"(?<=\d),(?=\d{3}(?!\d))|[\u05b0-\u05bc\u0640\u064b-\u0652]")
_ADDRESS = re.compile(r"https?://\S+")

_WINDOW = 2000
"""The segmenter's time grows with the square of a line's length, so it gets this much at once."""
_CYRILLIC = re.compile(r"[\u0400-\u04ff]")
# Where the segmenter cuts and a reader would not. Two sentences left joined do no harm.
_NO_END = regex.compile(
    r"(?<=[.!?])\w"
    r"|(?<=[.!?]\s+)[\p{Ll}\d\p{Sc}]"
    r"|(?<=[」』])\p{Hiragana}"
    r"|(?<=(?:^\W*\d+|\b(?i:e\.g|i\.e|approx|appr|incl|excl|max|est|resp|tel|avg|vol|govt)"
    r"|\b(?:Mon|Tues?|Wed|Thur?s?|Fri|Rm)|\b(?i:inkl|exkl|zzgl|mevr|им|т\. ?[ек]|डॉ)"
    r"|\b(?i:de[rnms]|die|das|[ai]m|vom|zu[mr]|beim|jede[nr]?) \d{1,3})\.\s+)"  # der 2. Stock
)
_ONLY_ENGLISH = re.compile(
    r"\b(?:the|and|with|from|that|this|which|you|your|our|their|they|it|have|must|when)\b", re.I
)

FUNCTION_WORDS = frozenset(
    """a about after again all also although am an and any are aren't as at be because been before
    being both but by can can't could did didn't do does doesn't don't each even ever for from had
    has have he her here hers him his how i i'm if in into is isn't it it's its just many may me
    might more most much must my no nor not now of on once only onto or other our ours please
    quite rather really s shall she should so some still such t than that that's the their them
    then there there's these they they're this those though through to too us very was we we'll
    we're we've were what what's when where whether which while who who's whom whose why will with
    won't would you you'll you're your yours""".split()  # noqa: SIM905
)
_HAN_FUNCTION_WORDS = re.compile(
    "我们|你们|他们|她们|什么|多少|哪里|哪个|哪些|怎么|为什么|如何|可以|不过|所以|但是|因为|而且|一个"
    "|多久|多长|请问|时候|名字"
    "|[的了是在和与也都就把被很这那你我他她它请吗呢吧着给才又还或谁哪几有叫]"
)

_JAPANESE_FUNCTION_WORD = re.compile(r"[\u3041-\u3096]{1,2}|ください|について|ている|ました")


def is_chinese(text: str) -> bool:
    return 4 * len(_HAN.findall(text)) > len(text) and not _KANA.search(text)


def has_english_word(text: str) -> bool:
    """One that is no other language's too, as "in", "is" and "was" are."""
    return bool(_ONLY_ENGLISH.search(text))


def _folded(text: str) -> str:
    return _OPTIONAL.sub("", unicodedata.normalize("NFKC", text).casefold())


def units(text: str) -> list[str]:
    """Lower-case whole words and numbers, and single characters of scripts without spaces."""
    return _UNIT.findall(_folded(text))


def words(text: str) -> list[str]:
    """Chinese characters come in runs. Kana, Thai and its neighbours are split by dictionary."""
    found = _WORD.findall(text)
    if not _NEEDS_DICTIONARY.search(text):
        return found
    parts = (WordBreaker(run, "") if _NEEDS_DICTIONARY.match(run) else [run] for run in found)
    return [word for part in parts for word in part]


def without_addresses(text: str) -> str:
    return _ADDRESS.sub("", text)


def is_function_word(word: str) -> bool:
    is_english = word.casefold().replace("’", "'") in FUNCTION_WORDS
    return is_english or (not word.isascii() and bool(_JAPANESE_FUNCTION_WORD.fullmatch(word)))


def keywords(text: str) -> list[str]:
    """The words that carry meaning."""
    if not _KANA.search(text):
        text = _HAN_FUNCTION_WORDS.sub(" ", text)
    return [word for word in words(text) if not is_function_word(word)]


def terms(text: str) -> list[str]:
    """What a full-text index holds: keywords in lower case, with Han and Hangul in pairs."""
    found: list[str] = []
    for word in keywords(_HAN_FUNCTION_WORDS.sub(" ", _folded(text))):
        if (word.isascii() and word.isalpha()) or _NEEDS_DICTIONARY.match(word):
            found.append(word)
        else:
            for unit in [word] if _HAN.match(word) else _UNIT.findall(word):
                if _IN_PAIRS.match(unit):
                    found += [unit[at : at + 2] for at in range(max(1, len(unit) - 1))]
                elif unit not in FUNCTION_WORDS:
                    found.append(unit)
    return found


def sentences(text: str) -> list[str]:
    """Whole sentences, each a part of `text`. A line break always ends one."""
    found = []
    for line in text.splitlines():
        start = 0
        for end in _sentence_ends(line):
            if not _NO_END.match(line, end):
                found.append(line[start:end].strip())
                start = end
        found.append(line[start:].strip())
    return list(filter(None, found))


def _sentence_ends(line: str) -> Iterator[int]:
    """Each language knows its own abbreviations and ordinals, so all likely ones have to agree."""
    start = 0
    while start < len(line):
        window = line[start : start + _WINDOW]
        ends = _ends("en", window)
        for language in _other_languages(window) if ends else ():
            ends &= _ends(language, window)
        yield from (start + end for end in sorted(ends))
        start += max(ends) if ends and len(window) == _WINDOW else _WINDOW


def _other_languages(text: str) -> tuple[str, ...]:
    if _CYRILLIC.search(text):
        return ("ru",)
    if "." not in text or has_english_word(text):
        return ("de",)
    return ("de", "es", "fr", "it", "nl", "pl")


def _ends(language: str, text: str) -> set[int]:
    found = sentencex.get_sentence_boundaries(language, text.encode(errors="replace").decode())
    return {sentence["end_index"] for sentence in found[:-1]} - {0}


def contains(text: str, part: str) -> bool:
    """Whether `part` is in `text` as whole words, so that 12 is in neither 120 nor 12.5."""
    wanted = " ".join(units(part))
    return bool(wanted) and f" {wanted} " in f" {' '.join(units(text))} "
