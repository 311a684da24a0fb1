"""Secrets that their form gives away, and the table of all rules."""

import re
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from agent.redact.labelled import KEY_CUES, MASK, PASSWORD_CUES, hide_stated


class Rule(NamedTuple):
    kind: str
    cues: tuple[str, ...]
    """Lower-case text without which the rule cannot apply. Looking for it is far quicker."""
    hide: Callable[[str], str]


def _shape(kind: str, cues: str, pattern: str) -> Rule:
    """The group `keep` is the text that leads up to the secret."""

    def replace(match: re.Match[str]) -> str:
        return (match.groupdict().get("keep") or "") + MASK

    return Rule(kind, tuple(cues.split()), partial(re.compile(pattern, re.A).sub, replace))


KEY_BODY = re.compile(
    r"(?:[A-Za-z0-9+/=]{16,}\s*)*+(?:[A-Za-z0-9+/=]*\s*-----END [A-Z ]+-----|\S+\Z)?", re.A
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
    Rule("password", PASSWORD_CUES, partial(hide_stated, kind="password")),
    Rule("key", KEY_CUES, partial(hide_stated, kind="key")),
)
