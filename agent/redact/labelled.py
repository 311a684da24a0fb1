"""Secrets that only a label gives away: `Password: swordfish`, but not prose about passwords."""

import re

MASK = "[redacted]"
PASSWORD_CUES = ("pass", "pw", "pin", "密码", "密碼", "口令")
KEY_CUES = ("key", "secret", "token", "密钥", "密鑰", "秘钥", "私钥", "令牌")

_PASSWORD = r"(?<!1)pass(?:wor[dt]|wd|phrase|code)s?|pwd|密码|密碼|口令"
_SHORT = r"(?<![a-z])(?:pw|pin(?: code|码)?)"
_KEY = (
    r"(?:api|access|secret|private|license|encryption|signing|account|app|auth|master)[ _-]?keys?"
    r"(?:[ _-]?id)?|(?-i:_KEY)|secrets?|tokens?|密钥|密鑰|秘钥|私钥|令牌"
)
_QUALIFIER = r"(?:\s?[(（][^()（）\n]{1,30}[)）]| (?:for|of|to) [\w .'’-]{1,40}?)?"
_HEADING = re.compile(rf"(?:({_PASSWORD}|{_SHORT})|{_KEY}){_QUALIFIER}[\s:：=?？]*$", re.I)
_LABELS = {
    "password": re.compile(rf"(?P<plain>{_PASSWORD})|{_SHORT}|(?<![a-z])pass(?=\s?[:=])", re.I),
    "key": re.compile(rf"(?:{_KEY})(?-i:_[A-Z]+){{0,3}}", re.I),
}
_LINK = re.compile(
    _QUALIFIER + r"[\"'`*\]]{0,2}(?:[ \t]*(?P<sign>:=|=>|[:：=])\s{0,9}"
    r"| (?:is now|is|was|(?:has been |is |was )?(?:changed|set|reset) to|[-–—→]|->):? "
    r"|(?:默认|统一|已|都|均|就)?(?:是|为|為|改为|改成|设为|设置为)[:：]? ?)",
    re.I,
)
_QUOTED = re.compile(r"\"[^\"\n]+\"|'[^'\n]+'|`[^`\n]+`|“[^”\n]+”|「[^」\n]+」")
_TOKEN = re.compile(r"[^\s\u2010-\U0010ffff]+")
_PHRASE = re.compile(r"[\w'-]+(?: [\w'-]+){0,7}(?=\.?(?:$|\s*[,;|(\n，。；（])|\. )", re.A)
_HAN = re.compile(r"[\u4e00-\u9fff]{2,8}+[!-~]*+(?![\u4e00-\u9fff])")
_WORD = re.compile(r"[A-Z]?[a-zà-ÿ]+(?:['’/-][A-Za-z]+)*|[A-Z]{2,5}")
_PLACEHOLDER = re.compile(
    r"\[redacted\].*|[<{].*[>}]|\$\{.*|(?-i:\$[A-Z_]+)|[*x•.-]+|your[_ -].*|<your.*|\w+://.*"
    r"|[a-z_.]+(?:\(.*\)|\[.*\])[,;]?|(?:os|process|self|config|settings|env)\.\w.*"
    r"|1password|lastpass|bitwarden|keepass\w*|\d{1,2}-[a-z]+",
    re.I,
)
# Words that make a phrase a sentence, and words that describe a password without being one.
_GRAMMAR = re.compile(
    r"an?|the|your|our|my|their|its?|this|that|these|you|we|they|no|not|same|see|ask|use|get|set"
    r"|must|should|can|cannot|may|will|do|don't|never|always|at|in|on|by|from|for|with|to|of|if"
    r"|as|via|per|and|or|is|are|too|very|only|here|there|what|how|when|please|contact|check|keep"
    r"|choose|change|reset|enter|click|min|minimum|max|all|any|each|every|characters|manager",
    re.I,
)
_REMARK = re.compile(
    r"none|null|true|false|string|yes|todo|sent|kept|held|known|shown|given|weak|strong|long|short"
    r"|wrong|right|good|safe|lost|secure|private|personal|unique|empty|blank|(?:in)?valid|easy|hard"
    r"|(?:in)?correct|enough|optional|mandatory|required|temporary|important|different|necessary"
    r"|below|above|yours|simple|random|hidden|unknown|expired|encrypted|case-\w+",
    re.I,
)
_DESCRIBES = re.compile(r"secret|\w{3,}(?:ed|ing|ly|able|ible|ive|ial|ten)")
_CHINESE_GRAMMAR = re.compile(r"[请見见找问在由需须少不定每使用联参无同的已是向与和或位]")


def is_label(text: str) -> str | None:
    """The kind of secret that a column, a property or a short heading announces."""
    match = _HEADING.search(text) if len(text) <= 60 else None
    return ("password" if match[1] else "key") if match else None


def looks_secret(word: str, kind: str) -> bool:
    """Whether a word is one by its shape alone."""
    if len(word) < 4 or not _TOKEN.fullmatch(word) or _PLACEHOLDER.fullmatch(word):
        return False
    if kind == "key":
        mixed = re.search(r"\d", word) and re.search(r"[A-Za-z]", word)
        return bool(len(word) >= 8 and mixed) or bool(re.fullmatch(r"[A-Za-z+/=]{24,}", word))
    return not _WORD.fullmatch(word.strip("()!?\"'"))


def is_value(text: str, kind: str) -> bool:
    """Whether the whole of a labelled cell or property is to be hidden."""
    if not text or _PLACEHOLDER.fullmatch(text) or text.lower() in ("yes", "no", "n/a"):
        return False
    return kind == "password" or any(looks_secret(word, kind) for word in text.split())


def hide_stated(written: str, kind: str) -> str:
    parts, done, text = [], 0, written.replace("\xa0", " ").replace("\u3000", " ")
    for label in _LABELS[kind].finditer(text):
        if label.start() < done:
            continue
        link = _LINK.match(text, label.end())
        start = link.end() if link else label.end() + text.startswith(" ", label.end())
        secret = _after(label, link, text, start, kind) if link else _beside(label, text, start)
        if secret:
            parts += [written[done:start], MASK]
            done = start + len(secret)
    return "".join([*parts, written[done:]])


def _token(text: str, start: int) -> str:
    match = _TOKEN.match(text, start, start + 4096)
    return "" if not match or _PLACEHOLDER.fullmatch(match[0]) else match[0].rstrip(".,;:)")


def _beside(label: re.Match[str], text: str, start: int) -> str:
    """`密码88886666` and `password hunter2go` state one. `password.txt` and `token 2024` do not."""
    word = _token(text, start)
    if not label[0].isascii():
        return word if looks_secret(word, "password" if label.lastgroup else "key") else ""
    is_apart = start > label.end() and (label.lastgroup or len(word) >= 20)
    return word if is_apart and (looks_secret(word, "key") or re.fullmatch(r"\d{5,}", word)) else ""


def _after(label: re.Match[str], link: re.Match[str], text: str, start: int, kind: str) -> str:
    if quoted := _QUOTED.match(text, start, start + 4096):
        return quoted[0] if is_value(quoted[0][1:-1], kind) else ""
    if looks_secret(word := _token(text, start), kind):
        return word
    if not label.lastgroup or label[0].lower().endswith("s"):
        return ""  # Only after the word "password" itself can ordinary words be one.
    if han := _HAN.match(text, start):
        return han[0] if link["sign"] and not _CHINESE_GRAMMAR.search(han[0]) else ""
    phrase = _PHRASE.match(text, start, start + 200) if word else None
    if not phrase or len(phrase[0]) < 4 or any(map(_GRAMMAR.fullmatch, phrase[0].split())):
        return ""
    if " " in phrase[0]:
        return phrase[0] if link["sign"] else ""
    is_remark = _REMARK.fullmatch(word) or (not link["sign"] and _DESCRIBES.fullmatch(word))
    return "" if is_remark else phrase[0]
