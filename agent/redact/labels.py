"""The words that announce a secret, and how sure each makes us of what follows."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from agent.redact.cues import cue

Kind = Literal["password", "phrase", "code", "key", "token", "login"]
"""A phrase is made of words, and a code of digits. A token must look random to be a secret."""

_TRANSLATED = (
    "passwort|passwörter|kennwort|kennwörter|wachtwoord|mot de passe|mots de passe|contraseña|senha"
    "|contrasenya|parolă|slaptažodis|geslo|lykilorð|nenosiri"
    "|palavra-passe|hasło|heslo|jelszó|lösenord|passord|adgangskode|kodeord|salasana|şifre|parola"
    "|lozinka|mật khẩu|kata sandi|kata laluan|пароль|пароли|парола|κωδικός|סיסמה|סיסמא"
    "|كلمة المرور|كلمة السر|رمز عبور|पासवर्ड|รหัสผ่าน|パスワード|비밀번호|비번|패스워드|密码|密碼|口令"
)
_CODES = (
    "提取码|提取碼|访问码|门禁码|安全码|恢复码|暗証番号|türcode|zugangscode|geheimzahl|digicode|пин"
)
_KEYS = (
    "clé api|clé secrète|chave de api|密钥|密鑰|秘钥|私钥|令牌|金鑰"
    "|トークン|apiキー|토큰|токен|schlüssel"
)
_LOGINS = "账号|帐号|帳號|zugangsdaten|identifiants|credenciales|логин"
_LOCKS = (
    "door|gate|alarm|lock|padlock|lockbox|locker|safe|keypad|garage|entry|entrance|access|security|unlock"
    "|backup|recovery|building|bike|box|wifi|wi-fi|pin|2fa|mfa"
)
_KEY_TYPES = (
    "api|access|secret|private|licen[cs]e|product|encryption|signing|account|app|auth|master"
    "|recovery|wi-?fi|wlan|wpa\\d?|network|shared|client|bot|refresh|webhook|jwt|totp|2fa|session"
)
_LABEL = re.compile(
    r"(?P<phrase>pass ?phrase|(?:seed|recovery|secret|backup) (?:phrase|words)|mnemonic)"
    r"|(?P<password>(?<![1a-z])(?:pwd?|p/w|psw|psk)|(?<!1)pass(?:word|wd|code)|(?<=[a-z])pwd"
    r"|(?:wi-?fi|wlan|wpa\d?)[ _-]?key)"
    rf"|(?P<translated>{_TRANSLATED}|\bmdp|\bclave(?= de acceso|:))"
    rf"|(?P<code>(?<![a-z])(?:(?:{_LOCKS})(?:['’]s)?[ _-]?(?:code|combination)"
    rf"|(?:code|combination) (?:for|to|of|on) (?:\w+ ){{0,2}}(?:{_LOCKS})"
    rf"|padlock|lockbox|pin码?|puk|cv[vc]2?)|{_CODES})"
    rf"|(?P<key>(?:{_KEY_TYPES})[ _-]?(?:key(?:[ _-]?id)?|secret|token)|(?<=_)secret|{_KEYS})"
    r"|(?P<token>secret|token|key)"
    r"|(?P<short>(?<!by)(?<!com)(?<!sur)(?<!kee)(?<!last)(?<!over)(?<!under)pass)"
    rf"|(?P<login>\b(?:log-?in|credential|cred|account|wi-?fi|wlan)(?![ _-]?(?:pass|pw|pin))"
    rf"|{_LOGINS})"
)
may_have_label = cue(_LABEL.pattern.replace(r"\w", r"\S"))
"""Of folded text."""
_LABEL_SPAN = re.compile(r"[^.,\n]+")
# A label with one of these after it names something about the secret, and not the secret.
_TOPIC = re.compile(
    r"\b(?:polic|rule|requir|guid|reset|recover|chang|expir|rotat|length|min|max|strength|complex"
    r"|manag|hint|hash|field|file|path|dir|name|type|url|uri|link|page|form|owner|limit|life|ttl"
    r"|count|usage|rate|result|date|contact|auth|protect|attempt|prompt|valid|histor|format|version"
    r"|ref|stor|location|size|cost|price|number|error|last|support|issue|ticket|provider)[a-z]*|\b(?:id|age)\b"
    r"|vergessen|oublié|ändern|长度|策略|规则|要求|有效|过期|管理|重置|修改|格式|文件|路径"
)
# With one of these before it, the label is part of a task or a question.
_ACTION = re.compile(
    r"\b(?:(?:re)?set|forg[eo]t|chang|updat|rotat|enter|choos|creat|shar(?!ed)|need|requir|know|lost"
    r"|wrong|weak|strong|invalid|incorrect|confirm|show|hide|about|without|support)[a-z]*\b"
    r"|\b(?:how|who|why|where|when|your|an?|has|no|use)\b|修改|重置|忘记|找回|更改|如何|是否"
)
_NOT_SECRET = re.compile(
    r"(?:public|primary|foreign|sort|cache|partition|project|issue|design|max|map|publishable)"
    r"[ _-]?$"
)
_OWNER = re.compile(r"(?:/|wi-?fi|wlan|root|admin|db|ssh|ftp|vpn|user|login|mail|router) $")
_PREPOSITION = re.compile(r" (?:for|of|to|on|at|in|für|pour|d[aeou]l?|para|voor|от|для|к) ")
_ASIDE = re.compile(r"[(（][^()（）]*[)）]|^s\b|/.*")
_CODE = re.compile(r"[{}\[\]\"`]|\w\(.*,|\b(?:import|def|class) ")
_CLAUSE = re.compile(r"[^.,;:!?|\n，。；：]*$")


class Label(NamedTuple):
    kind: Kind
    direct: bool = True
    """It names the secret itself, so that even ordinary words after it may be one."""
    foreign: bool = False
    """Words after it may be of an alphabetic language other than English."""
    plural: bool = False

    @property
    def name(self) -> str:
        """What a report calls the secret."""
        return "key" if self.kind in ("key", "token") else "password"


def fold(text: str) -> str:
    """Lower case and plain spaces, with every character left in its place."""
    return text.replace("İ", "i").lower().replace("\xa0", " ").replace("\u3000", " ")


def label_words(text: str, folded: str) -> Iterator[re.Match[str]]:
    """Each word that may be a label. `dbPasswordProd` has one, and `passwordless` has none."""
    spans = (span.span() for span in _LABEL_SPAN.finditer(folded) if may_have_label(span[0]))
    for match in (each for span in spans for each in _LABEL.finditer(folded, *span)):
        end = match.end() + folded.startswith("s", match.end())
        last, following = text[end - 1], text[end : end + 1]
        goes_on = following.isascii() and following.isalpha() and match[0].isascii()
        if not goes_on or (last.islower() and following.isupper()):
            yield match


def classify(text: str, folded: str, word: re.Match[str], end: int) -> Label | None:
    """What a label word announces, given the words before it, and those after it up to `end`."""
    start, group = word.start(), word.lastgroup
    before = _CLAUSE.findall(folded[max(0, start - 30) : start])[0]
    after = _ASIDE.sub("", folded[word.end() : end])
    if _PREPOSITION.match(after):
        after = ""
    if _TOPIC.search(after.replace("_", " ")) or _NOT_SECRET.search(before):
        return None
    is_variable = before.endswith("_") or (before[-1:].isalpha() and text[start].isupper())
    plural = folded.startswith("s", word.end()) or word[0].endswith(("wörter", "пароли"))
    is_bare = not any(map(str.isalpha, after)) or bool(re.fullmatch(r"_\w+\W*", after))
    direct = is_bare and not _ACTION.search(before.replace("_", "0"))
    if group == "short":  # A day pass, a first pass, a column of either.
        alone = not before.strip(" -*\"'{") or bool(_OWNER.search(before))
        return Label(
            "password", direct and (alone or is_variable) and end < len(text), plural=plural
        )
    if group == "translated":
        return Label("password", direct, ord(word[0][0]) < 0x0E00, plural)
    if group == "token" and is_variable and word[0] != "key" and not plural:
        group = "key"
    return Label(group, direct, plural=plural)  # type: ignore[arg-type]


def as_label(text: str) -> Label | None:
    """What a column, a property or a heading announces."""
    if len(text) > 60 or text.count(" ") > 6 or _CODE.search(text):
        return None
    folded = fold(text)
    words = label_words(text, folded)
    end = len(folded.removesuffix(":").removesuffix(" is").removesuffix(" are"))
    labels = filter(None, (classify(text, folded, word, end) for word in words))
    return min(
        labels, key=lambda each: (each.kind in ("login", "token"), not each.direct), default=None
    )
