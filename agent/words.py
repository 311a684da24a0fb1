"""Words and sentences, in English and Chinese."""

import re
import textwrap
import unicodedata

HAN = r"\u3400-\u9fff\uf900-\ufaff"
_HAN = re.compile(f"[{HAN}]")
_LETTER = rf"[^\W\d_{HAN}]"
_UNIT = re.compile(rf"[{HAN}]|\d+(?:[.:]\d+)*|{_LETTER}+")
_THOUSANDS = re.compile(r"(?<=\d),(?=\d{3}(?!\d))")
_WORD = re.compile(rf"[{HAN}]+|[#€$£¥@]?[^\W{HAN}]+(?:[-'’.,:/&][^\W{HAN}]+)*%?")
_SENTENCE_END = re.compile(
    r"(?<=[。！？])(?![”」）])|\n"
    r"|(?<=[.!?])(?<!\b[A-Z]\.)(?<!\b(?:Mr|Ms|Dr|St|vs|No)\.)(?<!e\.g\.)(?<!i\.e\.)\s+(?![a-z])"
)
_CLAUSE_END = re.compile(r"(?<=[,;:])\s+|(?<=[，；：])")
_ADDRESS = re.compile(r"https?://\S+")
LONGEST_SENTENCE = 170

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


def is_chinese(text: str) -> bool:
    return 4 * len(_HAN.findall(text)) > len(text)


def units(text: str) -> list[str]:
    """Lower-case whole words and numbers, and single Chinese characters."""
    return _UNIT.findall(_THOUSANDS.sub("", unicodedata.normalize("NFKC", text).casefold()))


def words(text: str) -> list[str]:
    return _WORD.findall(text)


def without_addresses(text: str) -> str:
    return _ADDRESS.sub("", text)


def is_function_word(word: str) -> bool:
    return word.casefold().replace("’", "'") in FUNCTION_WORDS


def keywords(text: str) -> list[str]:
    """The words that carry meaning. Chinese has no spaces, so it gives runs of characters."""
    return [w for w in words(_HAN_FUNCTION_WORDS.sub(" ", text)) if not is_function_word(w)]


def terms(text: str) -> list[str]:
    """What a full-text index holds: the units of keywords, with Chinese in overlapping pairs."""
    found: list[str] = []
    for word in keywords(text):
        if _HAN.match(word):
            found += [word[at : at + 2] for at in range(max(1, len(word) - 1))]
        else:
            found += [unit for unit in units(word) if unit not in FUNCTION_WORDS]
    return found


def sentences(text: str) -> list[str]:
    """Sentences, with those too long for a short answer cut between clauses."""
    found: list[str] = []
    for sentence in filter(None, map(str.strip, _SENTENCE_END.split(text))):
        chinese = len(sentence) > LONGEST_SENTENCE // 3 and is_chinese(sentence)
        limit, gap = (LONGEST_SENTENCE // 3, "") if chinese else (LONGEST_SENTENCE, " ")
        if len(sentence) <= limit:
            found.append(sentence)
            continue
        parts = [""]
        for clause in _CLAUSE_END.split(sentence):
            for piece in textwrap.wrap(clause, 2 * limit):
                if len(parts[-1]) > limit // 3 and len(parts[-1]) + len(piece) > limit:
                    parts.append("")
                parts[-1] = f"{parts[-1]}{gap}{piece}".lstrip()
        found += parts
    return found


def contains(text: str, part: str) -> bool:
    """Whether `part` is in `text` as whole words, so that 12 is in neither 120 nor 12.5."""
    wanted = " ".join(units(part))
    return bool(wanted) and f" {wanted} " in f" {' '.join(units(text))} "
