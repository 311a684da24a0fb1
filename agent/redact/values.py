"""Whether the text after a label is a secret, or a remark about one."""

import re
from itertools import pairwise

from agent.redact.labels import Label
from agent.words import FUNCTION_WORDS

MASK = "[redacted]"
_VAULT = r"1password|lastpass|bitwarden|keepass\w*|dashlane|vault|keychain|okta|sso"
_PLACEHOLDER = re.compile(
    r"\[redacted.*|[<{[][^\d]*|<!.*|\$[{(].*|%.*%"
    r"|(?-i:\$[A-Z_a-z]+)|[*x•.…_|>:?–—-]+|your[_ -].*|n/a|tb[acd]|todo"
    rf"|none|null|nil|true|false|yes|no|str|string|text|{_VAULT}|[^\w]+"
    # Code that fetches the secret.
    r"|[a-z_][\w.:]*(?:\([^\d]*|\(.*\)|\[.*\])[,;]?"
    r"|(?:os|process|self|this|config|settings|env|form|args|req|data)\..*|\w+(?:::|->)\D*",
    re.I | re.S,
)
# Tokens with digits or signs that are everyday notation.
_NOTATION = re.compile(
    r"\w+://.*|www\..*|(?:~|\.{0,2}|[a-z]:)[/\\][\w.\\/-]*"
    r"|[\w.+-]+@[a-z][\w-]*(?:\.[a-z]{2,})+|\d[\d.,]*[$€£¥].*|\d{4}-[qh]\d|[a-z]+\d?-\d\d?[a-z]?"
    r"|[\w.-]+\.(?:com|org|net|io|local|txt|md|json|ya?ml|pem|key|pdf)(?:/\S*)?"
    r"|[#@][a-z-]+|[$€£¥]\d[\d.,]*[km]?|(?:ctrl|cmd|alt|shift|win)\+.*|(?-i:[A-Z]{2,6}-\d{1,5})"
    r"|\d{4}[-/.]\d\d?(?:[-/.]\d\d?)?|\d\d?[-/.]\d\d?[-/.]\d{4}|(?:19|20)\d\d[-–](?:19|20)\d\d"
    r"|\d\d?:\d\d\w{0,2}|[a-z]{0,5}\d+(?:[.,]\d+)+[a-z%]{0,3}|\d{1,3}(?:[-–/]\d{1,3})?[+%]?"
    r"|\d{1,4}-?(?:[kmgt]b?|[smhdx]|ms|[gm]hz|bit|char|digit|day|hour|min|factor|st|nd|rd|th)s?"
    r"(?:[-/][a-z]+)?|(?:sha|aes|rsa|md|wpa|tls|oauth|iso|soc|fido|pbkdf|argon|base|utf|rfc)-?\d[\w.-]*",
    re.I,
)
_WORDS = re.compile(r"[^\W\d_]+(?:['’/-][^\W\d_]+)*")
_GROUPS = re.compile(r"[\dA-Z]{4,8}(?:[- ][\dA-Z]{4,8}){2,}|[\da-f]{4,12}(?:-[\da-f]{4,12}){2,}")
_DIGITS = re.compile(r"[#*]?[A-Z]?\d(?:[ -]?\d){2,23}[#*A-Z]?(?![\w/:]|[.,-]\d)", re.A)
# These few are as common in passphrases as in remarks.
_GRAMMAR = FUNCTION_WORDS - {"and", "the", "my", "of", "a", "i", "me", "we", "all", "more", "so"}
_INSTRUCTION = re.compile(
    r"see|ask|use|get|set|contact|check|keep|choose|change|reset|enter|click|call|e-?mail|via|same"
    r"|min|minimum|max|maximum|least|char(?:acter)?s?|digits?|letters?|symbols?|days|months|not"
    rf"|attempts?|manager|settings|helpdesk|stored|numbers|(?:upp|low)ercase|standard|policy|{_VAULT}",
    re.I,
)
_REMARK = re.compile(
    rf"{_INSTRUCTION.pattern}|sent|kept|held|known|shown|given|written|chosen|per|never|always|every"
    r"|each|under|inside|behind|below|above|between|elsewhere|whatever|out|up|weak|strong|long|short"
    r"|wrong|right|good|safe|lost|secure|private|personal|unique|empty|blank|(?:in)?valid|easy|hard"
    r"|incorrect|enough|optional|mandatory|temporary|important|different|necessary|simple|random"
    r"|hidden|unknown|worse|better|case-\w+|pending|required|expired|(?:un)?changed|(?:en|dis)abled"
    r"|auto-?\w+ed|redacted|provided|forbidden|encrypted|hashed|unset",
    re.I,
)
_DESCRIBES = re.compile(r"\w{3,}(?<!e)ed|\w{4,}(?:ly|able|ible|ial)|password", re.I)
_CHINESE_REMARK = re.compile(r"[请請見见找问在由需须少不定每使用联参无同的已是向与和或位]")
_UNSPACED = re.compile(r"[\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]")
_NOTE = re.compile(rf"(?<=[!-~])(?: \(|（| \\\|| ?{_UNSPACED.pattern})")


def is_placeholder(text: str) -> bool:
    return bool(_PLACEHOLDER.fullmatch(text))


def switches(word: str) -> int:
    """How often lower case, capitals and digits take turns. Words do so seldom."""
    kinds = [(c.isdigit(), c.isupper()) for c in word if c.isalnum()]
    return sum(a != b for a, b in pairwise(kinds))


def looks_random(word: str) -> bool:
    if is_placeholder(word) or _NOTATION.fullmatch(word):
        return False
    if _GROUPS.fullmatch(word) or re.fullmatch(r"[A-Z2-7]{16,}|[A-Za-z+/=]{24,}|\d{16,}", word):
        return True
    parts = re.findall(r"[A-Za-z\d+/~.]{8,}", word)
    return any(switches(part) >= 3 and re.search(r"\d", part) for part in parts)


def looks_made_up(word: str) -> bool:
    """Whether a token is neither a word nor everyday notation."""
    bare = word.strip("()!?\"'“”*")
    if len(word) < 4 or is_placeholder(bare) or _NOTATION.fullmatch(bare):
        return False
    if _WORDS.fullmatch(bare):
        return switches(bare) > len(bare) / 2 and not _UNSPACED.search(bare)
    return not re.fullmatch(
        r"[a-z]+(?:_[a-z]+)+|[A-Z]+(?:_[A-Z]+)+|[A-Za-z_]{3,}[=|][^=].*|[A-Z]+\(\d+", bare
    )


def looks_like_password(word: str) -> bool:
    """So unlike any name or word that a label nearby is enough."""
    has_both = re.search(r"\d", word) and re.search(r"[a-z]", word)
    is_odd = switches(word) >= 4 or re.search(r"[!#$%^&*@]", word)
    is_path = re.search(r"[/=]|[_.-].*[_.-]", word)
    return bool(7 <= len(word) <= 40 and has_both and is_odd and not is_path) and looks_made_up(
        word
    )


def looks_secret(word: str, label: Label) -> bool:
    """By its shape alone. The less sure the label is, the more the shape must say."""
    if label.kind == "token":
        return looks_random(word) or looks_like_password(word)
    if label.kind == "code":
        return looks_random(word) or (switches(word) >= 3 and looks_made_up(word))
    if not looks_made_up(word) or _UNSPACED.search(word):
        return looks_random(word) and label.kind == "key"
    if label.direct and label.kind in ("password", "phrase"):
        return True
    if word.isdigit():
        return len(word) >= 6 and label.kind != "login"
    return len(word) >= 6 and (bool(re.search(r"\d|[!#$%^&*@]", word)) or looks_random(word))


def digits_at(text: str, start: int, label: Label) -> str:
    """A code, which may be written in groups."""
    match = _DIGITS.match(text, start) if label.direct and label.kind != "token" else None
    if not match or label.kind == "login" or re.match(r"\d{4}-\d\d-\d\d", match[0]):
        return ""
    unit = text[match.end() : match.end() + 12].split()[:1]
    is_short = sum(map(str.isdigit, match[0])) < 4
    if is_short and (label.kind != "code" or any(map(_REMARK.fullmatch, unit))):
        return ""
    return match[0]


def is_phrase(text: str, label: Label, after_verb: bool = False) -> bool:
    """Whether ordinary words are the password itself: `Blue Horse 42!`, but not `ask Oona`."""
    words = [word.strip("!?.").lower() for word in text.split()]
    if not label.direct or label.kind not in ("password", "phrase") or len(text) < 3:
        return False
    if is_placeholder(text) or _NOTATION.fullmatch(text.split()[0]):
        return False
    if _UNSPACED.search(text):
        return bool(re.fullmatch(r"[\u4e00-\u9fff]{2,8}[!-~]*", text)) and not (
            _CHINESE_REMARK.search(text)
        )
    remarks = [w for w in words if _REMARK.fullmatch(w) or w in _GRAMMAR]
    if after_verb:
        remarks += FUNCTION_WORDS.intersection(words)
    if after_verb or len(words) > 1:
        remarks += filter(_DESCRIBES.fullmatch, words)
    if len(words) > 2 and not any(word.islower() for word in text.split()):  # We Love Ferries 24
        return len(words) <= 6 and not any(map(_INSTRUCTION.fullmatch, words))
    if label.kind == "phrase":  # Its words may be any, so it takes more to make a remark.
        return words[0] not in remarks and len(remarks) <= len(words) / 3
    if label.foreign and len(words) > 1:  # We do not know that language's remarks.
        is_numbered = len(words) > 2 and words[-1].isdigit() and not remarks  # chat noir 1998
        is_prose = any(word.islower() and len(word) > 1 for word in text.split())
        return len(words) <= 4 and (is_numbered or not is_prose)
    return len(words) <= 6 and not remarks and words[0] not in ("the", "a", "my")


def is_value(text: str, label: Label) -> bool:
    """Whether the whole of a labelled cell or property is to be hidden."""
    if not text or MASK in text:
        return False
    if digits_at(text, 0, label) == text and len(text) > 3:
        return True
    words = text.split()
    if any(map(looks_like_password, words)):
        return True
    if label.kind == "login":
        return False
    if text[0].isascii() and (note := _NOTE.search(text)):
        return is_value(text[: note.start()], label)
    if len(words) <= 4 and any(looks_secret(w, label) for w in words):
        return True
    return is_phrase(text, label)


def is_field_value(text: str, label: Label) -> bool:
    """A column or property named Password holds one, unless it plainly says something else."""
    words = text.lower().split()
    if is_value(text, label):
        return True
    if not (label.direct and label.kind in ("password", "phrase") and 1 < len(words) <= 12):
        return False
    starts_remark = words[0] in _GRAMMAR or any(
        pattern.fullmatch(words[0]) for pattern in (_REMARK, _DESCRIBES, _NOTATION, _PLACEHOLDER)
    )
    is_text = MASK in text or _UNSPACED.search(text) or any(map(_INSTRUCTION.fullmatch, words))
    return not (starts_remark or is_text)
