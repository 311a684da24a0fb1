"""The kind of thing that a question asks for, and whether a text has any of it."""

import re

FRAMING = "long often name called known kind tell explain get need list steps"
"""These say what kind of answer is wanted, and a section has no need to repeat them."""
_NUMBER = (
    r"\d|\b(?:one|once|twice|half|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|\w+teen"
    r"|twenty|thirty|hundred|dozen|free|unlimited|no limit|a (?:day|week|month|year|quarter))\b"
    r"|[两二三四五六七八九十百千万半]|一[天周年次个]|免费"
)
_COUNTED = r"[\d一两二三四五六七八九十百半] ?个?"
# What a question says, and what an answer to it has.
_KINDS = [
    (re.compile(asks, re.IGNORECASE), re.compile(gives, re.IGNORECASE))
    for asks, gives in {
        r"\bhow (?:many|much|long|old|big|large|far)\b|多少|多久|多长|多大|几[个天次位]": _NUMBER,
        r"\bhow much (?:is|are|does .* cost|money)\b|多少钱": (
            r"[€$£¥%元块万円]|euro|dollar|pound|free|免费|\d{3}|\d[,.]\d|\b(?:day|week|hour|month)"
        ),
        r"\b(?:what|in) percent|百分之[几多]": r"%|percent|百分|[一二三四五六七八九]成",
        r"\bwhat time\b|几点": rf"\d[:.]\d\d|\d ?(?:[ap]m|o['’] ?clock)|noon|midnight|{_COUNTED}点",
        r"\b(?:link|url)\b|链接|网址": r"https?://|www\.|\w\.[a-z]{2,4}\b",
        r"\bwhat(?:'s| is)\b.* number\W*$|电话(?:号码)?是": r"\d[\d -]+\d",
        r"\be-?mail address\b|邮箱(?:地址)?是": "@",
        r"(?<![休请过这那好前])(?:几|多少)天": rf"{_COUNTED}(?:天|日|周|月|工作日"
        r"|小时|day|week|month)",
        r"(?:几|多少)(?:个?人|[位名])": rf"{_COUNTED}[人位名](?!单)|人数|people",
        r"(?i)^\W*why\b|为什么|为啥": r"[.。!！]\W*(?:\s|$)|[。，]|\w, \w+ \w+|reason|原因",
    }.items()
]
_LINK = re.compile(r"(?i)\b(?:link|url|website|site|form|where (?:can|do))\b|链接|网址|地址")
_DETAIL = re.compile(
    r"(?i)^\W*(?:why|who|when"
    r"|where|how (?:many|much|long))\b|吗|多少|为什么|谁"
)
_LIST = re.compile(
    r"(?i)\b(?:how (?:do|can|should|to)|steps|what (?:are|do i|should)"
    r"|(?:which|what) (?!does|is|was|has)\w+s|list)\b"
    r"|怎么|如何|哪些|流程|步骤"
)


def lacks_kind(question: str, text: str) -> bool:
    return any(asks.search(question) and not gives.search(text) for asks, gives in _KINDS)


def gives_link(question: str, text: str) -> bool:
    return bool(_LINK.search(question)) and "://" in text


def gives_list(question: str, text: str) -> bool:
    return bool(_LIST.search(question)) and len(re.findall(r"(?m)^\s*(?:-|\d+\.) ", text)) > 1


def is_yes_or_no(question: str) -> bool:
    return bool(re.match(r"(?i)\W*(?:is|are|am|do|does|can|may|will|should|has|have)\b", question))


def wants_detail(question: str) -> bool:
    """Such a question is not answered by a list's outline, which leaves conditions out."""
    return is_yes_or_no(question) or bool(_DETAIL.search(question))


def names_in(question: str) -> list[str]:
    return re.findall(r"(?<=[\w,] )[A-Z][a-z]{2,}", question)
