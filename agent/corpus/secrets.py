"""What a secret looks like in running text."""

import re
from collections.abc import Callable
from typing import NamedTuple

MASK = "[redacted]"

_PASSWORD = r"pass(?:word|wd|phrase|code)s?|pwd|(?<![a-z])(?:pw|pin(?: code)?)|密码|密碼|口令"
_KEY = (
    r"(?:api|access|secret|private|license|encryption|signing|account|app|auth|master)[ _-]?key"
    r"(?:[ _-]?id)?|secret|token|密钥|密鑰|秘钥|私钥|令牌"
)
PASSWORD_CUES = ("passw", "passp", "passc", "pw", "pin", "密码", "密碼", "口令")
KEY_CUES = ("key", "secret", "token", "密钥", "密鑰", "秘钥", "私钥", "令牌")
_QUALIFIER = r"(?:\s?[(（][^()（）\n]{1,30}[)）]| (?:for|of|to) [\w .'’-]{1,40}?)?"
_LABEL = re.compile(rf"(?:({_PASSWORD})|{_KEY}){_QUALIFIER}[\s:：=?？]*$", re.I)
_STATEMENT = (
    r"[\"'`*\]]{0,2}"
    r"(?:[ \t]*(?P<sign>:=|=>|[:：=])\s{0,9}"
    r"|(?P<verb> (?:is now|is|was|(?:has been |is |was )?(?:changed|set|reset) to):? "
    r"|(?:默认|统一|已|都|均|就)?(?:是|为|為|改为|改成|设为|设置为)[:：]? ?)| ?)"
    r"(?P<value>\"[^\"\n]{1,200}\"|'[^'\n]{1,200}'|`[^`\n]{1,200}`|“[^”\n]{1,200}”"
    r"|「[^」\n]{1,200}」|(?P<word>[!-~]+)(?P<more>(?: [a-z]+){1,7}(?=\.?$))?"
    r"|(?P<han>[\u4e00-\u9fff]{2,8}[!-~]*)(?![\u4e00-\u9fff]))"
)
_PLACEHOLDER = re.compile(
    r"\[redacted\].*|[<{].*[>}]|\$\{.*|\$[A-Z_]+|[*x•.-]+|your[_ -].*|\w+://.*|[\w.]+[(\[].*"
    r"|(?:os|process|self|config|settings|env)\.[\w.]+|1password|lastpass|keepass\w*|\d+-\w+",
    re.I,
)
_PROSE = re.compile(
    r"a|an|the|your|our|my|their|its|this|that|these|it|you|we|i|they|no|not|none|null|nil|yes"
    r"|true|false|n/a|tbd|todo|str|string|same|see|ask|use|get|set|sent|kept|held|known|shown"
    r"|given|must|should|can|cannot|may|will|do|don't|never|always|at|in|on|by|from|for|with|to"
    r"|of|if|as|via|per|and|or|is|are|too|very|also|only|just|still|now|here|there|what|how|when"
    r"|please|contact|check|choose|pick|keep|change|reset|enter|type|click|make|store|rotate|min"
    r"|minimum|max|one|all|any|each|every|weak|strong|long|short|wrong|right|good|bad|safe|lost"
    r"|secure|secret|private|personal|unique|empty|blank|valid|invalid|correct|incorrect|enough"
    r"|optional|mandatory|temporary|important|different|necessary|below|above|yours|new|old|out"
    r"|easy|hard|simple|random|case-\w+|\w{3,}(?:ed|ing|ly|able|ible|ive|ial|ten)",
    re.I,
)
_CHINESE_PROSE = re.compile(r"[请見见找问在由需须少不定每使用联参无同的已是向与和或位长]")
_WORD = re.compile(r"[A-Z]?[a-z]+(?:['’/-][A-Za-z]+)*|[A-Z]{2,5}")
_TRAILING = ".,;:)"


def is_label(text: str) -> str | None:
    """The kind of secret that a column, a property or a short heading announces."""
    match = _LABEL.search(text) if len(text) <= 60 else None
    return match and ("password" if match[1] else "key")


def looks_secret(word: str, kind: str) -> bool:
    """Whether a word is one by its shape alone."""
    if _PLACEHOLDER.fullmatch(word) or not re.fullmatch(r"[!-~]{4,}", word):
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


def _stated(match: re.Match[str], kind: str) -> str:
    value, word = match["value"], match["word"]
    linked = match["sign"] or match["verb"]
    if match["han"]:
        hide = kind == "password" and match["sign"] and not _CHINESE_PROSE.search(value)
    elif word is None:
        hide = linked and is_value(value[1:-1], kind)
    else:
        value = word.rstrip(_TRAILING)
        label = match.string[match.start() : match.start("value")]
        hide = looks_secret(value, kind) and not _PLACEHOLDER.fullmatch(word)
        if not linked:  # "密码 abc123" states one; "password.txt" and "password 2024" do not.
            apart = label.endswith(" ") or not label.isascii()
            mixed = looks_secret(value, "key") or (value.isdigit() and len(value) > 4)
            hide = hide and apart and (mixed or not label.isascii())
        elif not hide and kind == "password" and not label.lower().startswith("pin"):
            hide = _is_plain_password(match, value)
            value += (match["more"] or "") if hide else ""
    if not hide:
        return match[0]
    start = match.start("value") - match.start()
    return match[0][:start] + MASK + match[0][start + len(value) :]


def _is_plain_password(match: re.Match[str], word: str) -> bool:
    """`Password: swordfish` is one. `The password is stored in the vault` is prose."""
    if not _WORD.fullmatch(word) or _PLACEHOLDER.fullmatch(word) or len(word) < 4:
        return False
    more = (match["more"] or "").split()
    if match["sign"] and len(more) >= 2:
        return not any(map(_PROSE.fullmatch, more)) and (
            word == "correct" or not _PROSE.fullmatch(word)
        )
    ends = word != match["word"] or not re.match(r" [a-z]", match.string[match.end("word") :][:2])
    return not _PROSE.fullmatch(word) and bool(ends or match["sign"])


class Rule(NamedTuple):
    kind: str
    cues: tuple[str, ...]
    """Lower-case text without which the pattern cannot match. Looking for it is far quicker."""
    pattern: re.Pattern[str]
    replace: Callable[[re.Match[str]], str]


def _shape(kind: str, cues: str, pattern: str) -> Rule:
    """A secret known by its form. The group `keep` is the text that leads up to it."""

    def replace(match: re.Match[str]) -> str:
        return (match.groupdict().get("keep") or "") + MASK

    return Rule(kind, tuple(cues.split()), re.compile(pattern, re.A), replace)


def _statement(kind: str, cues: tuple[str, ...], label: str) -> Rule:
    pattern = re.compile(f"(?:{label}){_QUALIFIER}{_STATEMENT}", re.I | re.M)
    return Rule(kind, cues, pattern, lambda match: _stated(match, kind))


KEY_BODY = re.compile(
    r"(?:[A-Za-z0-9+/=]{16,}\s*)*+(?:[A-Za-z0-9+/=]*\s*-----END [A-Z ]+-----)?", re.A
)
_RANDOM = r"(?=[\w-]{0,80}\d)"
RULES = (
    _shape(
        "private key",
        "-----begin",
        r"(?s)-----BEGIN [A-Z ]{0,20}PRIVATE KEY[A-Z ]{0,9}-----.*?(?:-----END [A-Z ]+-----|\Z)",
    ),
    _shape("key", "sk-", rf"\bsk-(?:{_RANDOM}[\w-]{{20,}}|(?:proj-)?[A-Za-z]{{24,}})"),
    _shape("key", "k_live_ k_test_ whsec_", r"\b(?:[sr]k_(?:live|test)|whsec)_\w{16,}"),
    _shape(
        "key",
        "ntn_ secret_ hf_ npm_ gsk_ ghp_ gho_ ghu_ ghs_ ghr_ shpat_ dop_v1_",
        r"\b(?:ntn|secret|hf|npm|gsk|gh[pousr]|shpat|dop_v1)_[A-Za-z0-9]{24,}",
    ),
    _shape("key", "github_pat_ glpat- pypi-age", r"\b(?:github_pat_|glpat-|pypi-AgE)[\w-]{20,}"),
    _shape("key", "xox xapp-", r"\b(?:xox[a-z]|xapp)-[\w-]{10,}"),
    _shape("key", "akia asia ltai akid", r"\b(?:A[KS]IA[A-Z0-9]{16}\b|(?:LTAI|AKID)\w{12,})"),
    _shape("key", "aiza ya29. gocspx-", r"\b(?:AIza|ya29\.|GOCSPX-)[\w-]{24,}"),
    _shape("key", "sg.", r"\bSG\.[\w-]{16,}\.[\w-]{16,}"),
    _shape("key", ":aa", r"(?<!\d)\d{8,10}:AA[\w-]{30,}"),
    _shape("key", "eyj", r"(?<![\w-])eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]{8,}"),
    _shape("key", "bearer", rf"(?P<keep>\b[Bb]earer ){_RANDOM}[\w.~+/=-]{{16,}}"),
    _shape("key", "authorization", r"(?P<keep>(?i:authorization: ?basic ))[\w+/=]{8,}"),
    _shape(
        "key",
        "hook",
        r"(?P<keep>hooks\.slack\.com/\w+/|discord(?:app)?\.com/api/webhooks/|/bot/v2/hook/"
        r"|/webhook/send\?key=)[\w/-]{16,}",
    ),
    _shape(
        "key",
        "token= key= secret= sig= signature=",
        r"(?P<keep>[?&][\w-]{0,20}(?i:token|key|secret|sig|signature)=)[\w%.~+/=-]{16,}",
    ),
    _shape("password", "@", r"(?P<keep>://[^\s:/@]{0,80}:)(?![<$\[{])[^\s/]{1,200}(?=@[\w\[])"),
    _statement("password", PASSWORD_CUES, _PASSWORD),
    _statement("key", KEY_CUES, _KEY),
)
