"""Secrets that their form gives away, with no label."""

import re
from collections.abc import Callable, Iterator
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from agent.redact.cues import cue
from agent.redact.values import MASK, is_placeholder, looks_made_up, looks_random, switches

if TYPE_CHECKING:
    from kingfisher_sdk import Scanner


class Rule(NamedTuple):
    name: str
    sign: str
    """Folded text without this pattern cannot hold such a secret."""
    find: Callable[[str], Iterator[tuple[int, int]]]


def _rule(name: str, sign: str, pattern: str, accept: Callable[[str], object] = bool) -> Rule:
    """The pattern's group is the secret. A match without it is passed over."""
    compiled = cache(lambda: re.compile(pattern, re.A))

    def find(text: str) -> Iterator[tuple[int, int]]:
        for match in compiled().finditer(text):
            if match[1] and MASK not in match[1] and accept(match[1]):
                yield match.span(1)

    return Rule(name, sign, find)


@cache
def _scanner() -> tuple["Scanner", list[re.Pattern[str]]]:
    """Kingfisher's catalogue of key formats. Scanning uses no network."""
    from kingfisher_sdk import Scanner

    scanner = Scanner(base64=False)
    # It reports the first half of a pair of keys only beside the second.
    ids = [rule["id"] for rule in scanner.rules.metadata() if rule["id"].endswith(_HALVES)]
    return scanner, [re.compile(scanner.rules.detail(id)["pattern"]) for id in ids]


def _known_formats(text: str) -> Iterator[tuple[int, int]]:
    if not any(map(_may_be_key, re.findall(r"[\w+/=-]{20,}", text, re.A))):
        return  # Loading the catalogue takes a third of a second.
    scanner, halves = _scanner()
    # Its rules are written for code, where no full stop or Chinese word follows a key.
    spaced = re.sub(r"[^\t\n -~]|[.,)](?=\s|$)", " ", text)
    yield from (match.span() for half in halves for match in half.finditer(spaced))
    for finding in scanner.scan(spaced):
        start, end = finding.location["start_offset"], finding.location["end_offset"]
        if finding.visible and len(finding.secret) >= 16 and MASK not in text[start:end]:
            yield start, end


def _may_be_key(token: str) -> bool:
    return bool(re.search(r"\d[A-Za-z]|[A-Za-z]\d|[A-Za-z]{20}", token))


def _is_generated(token: str) -> bool:
    """Most keys are a prefix and a long run of random letters and digits, whoever made them."""
    parts = re.split(r"[_-]", token)
    run = max(parts, key=len)
    prefix = parts[0] if parts[0] != run and parts[0].islower() else ""
    if prefix in ("sk", "key", "secret", "token"):
        return len(run) >= 20 or (len(run) >= 16 and looks_random(run))
    if prefix in ("pk", "sha256") or _HASH_OR_NAME.fullmatch(run):
        return False
    is_mixed = not (token.islower() or token.isupper()) and switches(token) >= 0.42 * len(token)
    return len(run) >= 28 if prefix and len(run) >= 20 else is_mixed and len(token) >= 32


def _is_card(number: str) -> bool:
    digits = [int(digit) for digit in reversed(number) if digit.isdigit()]
    return (sum(digits[::2]) + sum(sum(divmod(2 * d, 10)) for d in digits[1::2])) % 10 == 0


def _is_iban(number: str) -> bool:
    bare = number.replace(" ", "")
    return len(bare) >= 15 and int("".join(str(int(c, 36)) for c in bare[4:] + bare[:4])) % 97 == 1


def _is_literal(text: str) -> bool:
    bare = text.strip("\"'")
    return not is_placeholder(bare) and bare.lower() not in ("password", "pass")


_HASH_OR_NAME = re.compile(r"[\da-f]+|[a-z]*(?:[A-Z][a-z]++\d*+){3,}")
_HALVES = (".aws-access-token", ".alibaba-access-key-id")
_BASE64 = r"[A-Za-z0-9+/=]"
_BEGIN = r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY[A-Z ]{0,9}-----"
KEY_START = re.compile(rf"{_BEGIN}(?:\s*{re.escape(MASK)})?$")
KEY_BODY = re.compile(rf"(?:{_BASE64}{{16,}}\s*)*+(?:{_BASE64}*\s*-----END [A-Z ]+-----|\S+\Z)?")
_ARGUMENT = r"('[^'\n]+'|\"[^\"\n]+\"|[^\s'\"-]\S*)"
_LONG = r"[\w+/=-]{20}"
# What follows these is no secret.
_ID = (
    r"(?i:\b(?:id|ssh-\w+|ecdsa-[\w-]+|public key(?!: ssh)"
    r"|address|hash|checksum|fingerprint))\W{1,4}\S+"
)
_NUMBER = r"(?i:\b(?:order|tracking|invoice|serial|imei|id|ref\w*)(?: number| no)?)\W{1,4}[\d -]+"
RULES = (
    _rule(
        "private key",
        "-----begin",
        rf"{_BEGIN}(?:\s|\\n)*+((?:[\w-]+: .*\s+){{0,3}}(?:{_BASE64}{{16,}}+(?:\s|\\n)*+)++"
        rf"(?:(?:{_BASE64}++(?:\s|\\n)*+){{0,2}}(?=-----END))?)",
    ),
    Rule("key", _LONG, _known_formats),
    _rule("key", "eyj", r"(?<![\w-])(eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]{8,})"),
    _rule(
        "key",
        _LONG,
        rf"://\S+|{_ID}|(?<![\w+/-])([\w-]{{23,300}}+)(?![+/=]|\.[a-z]{{2,4}}\b)",
        _is_generated,
    ),
    _rule(
        "key",
        "bearer|authorization",
        r"(?i:bearer|authorization: ?\w+) ([\w.~+/=-]{8,})",
        looks_random,
    ),
    _rule(
        "key",
        "hook",
        r"(?://hooks?\.[\w.]{1,60}/\w{1,20}/|/(?:web)?hooks?/)([\w/-]{16,})",
        lambda path: any(map(looks_random, path.split("/"))),
    ),
    _rule(
        "key",
        "(?:token|key|secret|sig|signature)=",
        r"[?&][\w-]{0,20}(?i:token|key|secret|sig|signature)=([\w%.~+/=-]{12,})",
        looks_random,
    ),
    _rule("key", "@", r"://(\w{16,200})@", looks_random),
    _rule(
        "password",
        "@",
        r"://[^\s:/]{0,80}:(?!\d{1,5}[/?])([^\s]{1,200})(?=@[\w\[])",
        _is_literal,
    ),
    _rule(
        "password",
        "@",
        r"(?<![\w:/.-])(?!mailto|sip|xmpp)[A-Za-z][\w.-]{0,30}:([^\s/:@]{6,80})@(?:tcp\(|\w)",
        looks_made_up,
    ),
    _rule(
        "password",
        " -[pau]| --user",
        r"(?:\b(?:mysql|mariadb)\w*\b[^\n|;&]{0,200}? -p"
        r"|\b(?:sshpass|login|mongo\w*)\b[^\n|;&]{0,200}? -p ?|\bredis-cli\b[^\n|;&]{0,200}? -a "
        rf"|\bcurl\b[^|;&]{{0,400}}? (?:-u ?|--user )['\"]?[^\s:]{{1,80}}:){_ARGUMENT}",
        _is_literal,
    ),
    _rule(
        "password", "auth ?=", r"auth ?= ?\w*\([^,\n]{1,80}, ?('[^'\n]+'|\"[^\"\n]+\")", _is_literal
    ),
    _rule("password", "identified", r"(?i)identified (?:with \w+ )?by ('[^'\n]+')", _is_literal),
    _rule("password", "p: ", r"(?i)\bu(?:ser)?: ?\S{1,80} (?:/ )?p: (\S+)", _is_literal),
    _rule(
        "card number",
        r"\d{4}[ -]?\d{4}",
        rf"{_NUMBER}|(?<![\w./=+-])(?<!\d )(62\d\d(?: ?\d{{4}}){{3}} ?\d{{3}}"
        rf"|(?:4\d|5[1-5]|2[2-7]|6[025]|35)\d\d(?:[ -]?\d{{4}}){{3}}"
        r"|3[47]\d\d[ -]?\d{6}[ -]?\d{5})(?![\w/]|[.-]\d)",
        _is_card,
    ),
    _rule(
        "card number",
        r"\d{4}[ -]?\d{4}",
        r"(?i:\b(?:card|visa|amex|mastercard|carte|tarjeta)|karte|卡号|карта)[^\d\n]{0,20}"
        r"(\d{4}(?:[ -]?\d){11,15})(?!\d)",
    ),
    _rule(
        "account number",
        r"[a-z]\d\d ?\w{4} ?\d",
        r"\b([A-Z]{2}\d\d(?: ?[A-Z\d]{4}){2,7}(?: ?\d{1,3})?)\b",
        _is_iban,
    ),
)
_CUES = [cue(f"(?-u){rule.sign}") for rule in RULES]
_any_cue = cue("(?-u)" + "|".join(rule.sign for rule in RULES))


def rules_for(folded: str) -> list[Rule]:
    """Those that may find something in the text."""
    if not _any_cue(folded):
        return []
    return [rule for rule, is_cued in zip(RULES, _CUES, strict=True) if is_cued(folded)]
