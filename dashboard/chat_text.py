"""What a chat client shows: an answer as Markdown, with links to its sources."""

import json
import re
from datetime import datetime
from typing import Any
from urllib.parse import quote, unquote, urlencode

_FOOTER = "\n\n---\n\n"
_PUNCTUATION = re.compile(r"[\\`*_\[\]<>!&~$|]")
# A client would fetch an image from any address in a page, and hide or run HTML.
_ACTIVE = re.compile(r"(?<!\\)(\\*+)(<(?=[A-Za-z/!?])|!(?=\[))")
_SOURCE = re.compile(r"(?:\?page=([\w%.~-]+)&section=[\w%.~-]*#corpus|/([0-9a-f]{32}))\)$", re.M)
_WRONG = re.compile(r"wrong\s*(?:[.!]?|[:：](.{0,1000}))", re.I | re.S)


class Escaper:
    """Keeps images and HTML as text, however the text is cut into pieces."""

    def __init__(self) -> None:
        self._held = ""

    def feed(self, piece: str) -> str:
        text = self._held + piece
        ready = text.rstrip("\\<!")
        self._held = text[len(ready) :]
        return _ACTIVE.sub(r"\1\1\\\2", ready)

    def finish(self) -> str:
        return self._held


def footer(event: dict[str, Any], dashboard: str) -> str:
    """What follows an answer's text."""
    answer, parts = event["answer"], [event["caveat"]]
    links = dict.fromkeys(_link(source, dashboard) for source in answer["sources"])
    if links:
        parts.append("\n".join(["Sources:", *links]))
    if event["synced_at"] and answer["kind"] != "small talk":
        moment = datetime.fromtimestamp(event["synced_at"]).astimezone()
        parts.append(f"Pages as of {moment:%Y-%m-%d %H:%M %Z}.")
    text = "\n\n".join(filter(None, parts))
    return _FOOTER + text if text and answer["answer"] else text


def _link(source: dict[str, Any], dashboard: str) -> str:
    title = source["title"] or "Untitled"
    label = " › ".join(dict.fromkeys(filter(None, [title, source["heading"]])))
    label = _PUNCTUATION.sub(r"\\\g<0>", " ".join(label.split()))
    place = urlencode({"page": source["identity"], "section": source["heading"]}, quote_via=quote)
    return f"- [{label}]({source['url'] or f'{dashboard}?{place}#corpus'})"


def split_reply(reply: str) -> tuple[str, list[str]]:
    """An earlier reply's answer, and the identities of its sources."""
    answer, found, rest = reply.rpartition(_FOOTER)
    if not found:
        return reply, []
    return answer, [unquote(local) or notion for local, notion in _SOURCE.findall(rest)]


def complaint(message: str) -> str | None:
    """The note of "wrong: NOTE", which is empty for "wrong" alone."""
    match = _WRONG.fullmatch(message.strip())
    return match and (match[1] or "").strip()


def task_reply(message: str) -> str | None:
    """Open WebUI asks the same model for a chat's title, tags and so on. They are no questions."""
    instructions, has_chat, chat = message.partition("<chat_history>")
    if not (has_chat or message.lstrip().startswith("### Task:")):
        return None
    asked = re.search(r"^USER: *(.+)", chat, re.M)
    title = asked[1].strip() if asked else "Workspace"
    title = title if len(title) <= 60 else f"{title[:59]}…"
    replies = {"title": title, "tags": ["Workspace"], "follow_ups": [], "queries": [], "text": ""}
    if key := next((key for key in replies if f'"{key}"' in instructions), None):
        return json.dumps({key: replies[key]}, ensure_ascii=False)
    # A prompt that the admin has reworded may show no JSON.
    if re.search(r"\btags\b", instructions, re.I):
        return json.dumps({"tags": replies["tags"]})
    return title if has_chat or re.search(r"\btitle\b", instructions, re.I) else None
