"""Secrets that a label in the same text gives away: `Password: swordfish`, `DB_PASS=x`."""

import re

from agent.redact.labels import Label, classify, fold, label_words
from agent.redact.values import (
    MASK,
    digits_at,
    is_phrase,
    is_placeholder,
    looks_like_password,
    looks_made_up,
    looks_random,
    looks_secret,
)

_VERBS = (
    r"is now|is still|is|was|(?:has been |is |was )?(?:changed|set|reset) to|will be"
    r"|ist|lautet|est|es|é|è|är|er|это"
)
# From the label to its value: a few more words, and then a sign or a verb.
_LINK = re.compile(
    r"(?P<tail>(?:[^\n:：=,，;；。!?|<>\"'`.]|\.(?=\w)|://|'(?=[a-z]+ )){0,48}?)(?:"
    r"[\"']?,?\s{0,20}[\"']?value[\"']? ?[:=] ?(?P<field>)"
    r"|(?P<element>(?: [\w:]+=\"[^\"]*\")*>|</key>\s{0,20}<string>)"
    r"|(?P<argument>[\"'], ?|\()(?=[\"'])"
    r"|[\"'`*\]]{0,2}[ \t]*(?P<sign>:=|=>|:-|=(?!=)|：|:(?!:|//))[ \t]{0,40}"
    r"|(?P<dash> (?:[-–—→]|->) )"
    rf"|(?P<verb>(?: (?:{_VERBS})|'s):? |(?:是|为|為|改成|は|는|은)[:：]? ?))"
)
_QUOTED = re.compile(
    r"\"(?:[^\"\\\n]|\\.)+\"|'[^'\n]+'|`[^`\n]+`|“[^”\n]+”|‘[^\n]+?’|「[^」\n]+」|【[^】\n]+】"
)
_UNSPACED = r"\u0e00-\u0e7f\u3000-\u9fff\uac00-\ud7af，：；（）！？"
TOKEN = re.compile(rf"(?:(?!</)[^\s{_UNSPACED}])+")
_PHRASE = re.compile(r"(?:(?! [#/–—-] | -> | }| --?\w| \w+[:=]|\.\s|\.$|</)[^\n,;|()（，。；])+")
_PAIR = re.compile(r"(?:[\w@.+-]{1,60}(?: ?/ ?|:| \| | \(| )|[\w .-]{1,30} / )(?=[^\s/])")
_OPEN_TAG = re.compile(r"(?<![:=/])<(?:key>)?[\w:.-]*$")
_VARIABLE = re.compile(
    r"(?i)(?:new|old|my|api)?(?:pass(?:word|wd)?|pwd?|secret|token|key|value|await)"
)
_NEW = re.compile(r",? (?:and )?(?:the )?(?:new|now|old)(?: one)?(?: is|:) ")
_NEARBY = re.compile(r"\w+://\S+|[^\s\"'`“”‘’()\[\]<>,;:/|\u0e00-\uffff]+")


def stated_secrets(text: str) -> list[tuple[int, int, str]]:
    """The start, end and name of each, in order."""
    folded, found, done = fold(text), [], 0
    for word in label_words(text, folded):
        if word.start() >= done and (secret := _stated(text, folded, word)) and secret[0] >= done:
            found.append(secret)
            done = secret[1]
            if (new := _NEW.match(folded, done)) and looks_made_up(token_at(text, new.end())):
                done = new.end() + len(token_at(text, new.end()))
                found.append((new.end(), done, secret[2]))
    return found


def token_at(text: str, start: int) -> str:
    """Without the punctuation that ends it."""
    match = TOKEN.match(text, start, start + 4096)
    if not match or any(map(is_placeholder, (match[0], match[0].rstrip(",;)")))):
        return ""
    # In a connection string or a URL, the next setting follows without a space.
    return re.split(r"[;&](?=\w+=)", match[0])[0].rstrip(".,;:)}\"'")


def _stated(text: str, folded: str, word: re.Match[str]) -> tuple[int, int, str] | None:
    link = _LINK.match(folded, word.end())
    if link and (label := classify(text, folded, word, link.end("tail"))):
        start, secret = _linked(text, link, label, word)
        if secret:
            return start, start + len(secret), label.name
    elif link and link["sign"]:  # It is about something else, such as the policy.
        return None
    if not (label := classify(text, folded, word, word.end())) or label.kind == "login":
        return None
    start = word.end() + folded.startswith(" ", word.end())
    if secret := _beside(text, start, word, label):
        return start, start + len(secret), label.name
    if word.lastgroup in ("password", "translated", "phrase") and not text.startswith(MASK, start):
        return _nearby(text, word)
    return None


def _nearby(text: str, word: re.Match[str]) -> tuple[int, int, str] | None:
    """However the line is worded, a token that is clearly made up is the password."""
    first, last = max(0, word.start() - 60), word.end() + 80
    line = text.rfind("\n", first, word.start()) + 1
    end = text.find("\n", word.end(), last)
    # A token that the window cuts short is passed over.
    start = line or (first and text.find(" ", first, word.start()) % (word.start() + 1))
    for token in _NEARBY.finditer(text, start, end if end >= 0 else last):
        secret = token[0].rstrip(".")
        is_label = token.start() <= word.start() < token.end()
        if token.end() < last and not is_label and looks_like_password(secret):
            return token.start(), token.start() + len(secret), "password"
    return None


def _linked(text: str, link: re.Match[str], label: Label, word: re.Match[str]) -> tuple[int, str]:
    start, is_sign = link.end(), link["verb"] is None and link["dash"] is None
    is_pair = word[0] in ("密码", "密碼") and text[word.start() - 1 : word.start()] in ("号", "/")
    if label.kind == "login" or is_pair:
        pair = _PAIR.match(text, start) if link["sign"] and label.direct else None
        if pair and looks_secret(secret := token_at(text, pair.end()), Label("login")):
            return pair.end(), secret
        if label.kind == "login" or (pair and text.startswith(MASK, pair.end())):
            return start, ""
    if link["argument"] and (link["tail"] or " " in word[0]):
        return start, ""
    if link["element"] and not _OPEN_TAG.search(text, max(0, word.start() - 40), word.start()):
        return start, ""
    is_setting = label.direct and label.kind in ("password", "phrase", "key")
    if quoted := _QUOTED.match(text, start, start + 4096):
        inner = quoted[0][1:-1]
        is_text = is_setting and not is_placeholder(inner) and inner.strip() == inner
        is_secret = is_text or looks_secret(inner, label) or digits_at(inner, 0, label)
        return start + 1, inner if is_secret else ""
    token = token_at(text, start)
    if (digits := digits_at(text, start, label)) and len(digits) >= len(token):
        return start, digits
    phrase = match[0].rstrip() if (match := _PHRASE.match(text, start, start + 300)) else ""
    is_code = link["sign"] in ("=", ":=", "=>", ":-")
    if looks_secret(token, label):
        # A password may go on after a space, as far as nothing else does.
        goes_on = is_sign and not is_code and len(phrase) > len(token) and is_phrase(phrase, label)
        return start, phrase if goes_on else token
    if label.kind == "key" and label.direct and looks_random(phrase):
        return start, phrase
    if is_code:  # `PASSWORD=swordfish` sets one. `f(password=given)` names a variable.
        is_plain = len(token) > 3 and token.isalpha() and not _VARIABLE.fullmatch(token)
        is_last = not text.startswith((",", ")", ":"), start + len(token))
        return start, token if is_setting and is_plain and is_last else ""
    is_stated = is_sign or (not label.foreign and (link["verb"] or "").isascii())
    if label.plural or not is_stated:
        return start, ""
    is_hedged = not is_sign and phrase.endswith(("ing", "ive", "secret"))
    return start, phrase if is_phrase(phrase, label, not is_sign) and not is_hedged else ""


def _beside(text: str, start: int, word: re.Match[str], label: Label) -> str:
    """`密码88886666`, `password hunter2go` and `--password swordfish` need no sign."""
    is_apart = start > word.end() or not word[0].isascii()
    if not is_apart or (word.lastgroup == "short" and not text[word.start() - 1].isalpha()):
        return ""
    is_password = label.kind in ("password", "phrase") and word.lastgroup != "short"
    if quoted := _QUOTED.match(text, start, start + 4096):
        inner = quoted[0][1:-1]
        is_text = is_password and not is_placeholder(inner) and inner.strip() == inner
        return quoted[0] if is_text or looks_secret(inner, label) else ""
    token, name = token_at(text, start), text[max(0, word.start() - 20) : word.start()]
    is_option = re.search(r"(?:--[\w-]*|[A-Z]_)$", name) and is_password
    if is_option and (token.isalpha() or looks_made_up(token)) and len(token) > 3:
        return token if "--" in name or "ENV" in name or looks_made_up(token) else ""
    if label.kind == "code" or not word[0].isascii():
        digits = digits_at(text, start, label)
        if len(digits) >= max(len(token), 3 if word[0].startswith("cv") else 4):
            return digits
    return token if looks_secret(token, label._replace(direct=False)) else ""


def hide_stated(text: str) -> tuple[str, list[str]]:
    """The text without them, and the name of each."""
    parts, done, found = [], 0, stated_secrets(text)
    for start, end, _ in found:
        parts += [text[done:start], MASK]
        done = end
    return "".join([*parts, text[done:]]), [name for *_, name in found]
