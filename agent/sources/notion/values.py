"""Rich text and property values as plain text."""

import re
from collections.abc import Callable, Iterable
from itertools import groupby
from typing import Any

from agent.sources.ids import plain_id
from agent.sources.notion.numbers import number_text
from agent.sources.shapes import STRUCK, UNTITLED, link, prose, without_struck, writable

Json = dict[str, Any]
Names = Callable[[str, str, str | None], str]
"""(kind, id, the name that Notion gave, if any) to the name to show. Empty: show none."""

REFERENCE_LIMIT = 25
MALFORMED = (KeyError, TypeError, AttributeError, ValueError)


def as_given(kind: str, id: str, given: str | None) -> str:
    return given or ""


def rich_text(items: Iterable[Json] | None, names: Names, links: bool = True) -> str:
    parts = []
    # A link whose label changes style midway comes as several items.
    for url, run in groupby(items or (), key=_address):
        label = "".join(_span(item, names) for item in run)
        parts.append(link(prose(label), url) if links else label)
    return writable(without_struck("".join(parts)))


def _address(item: Json) -> str | None:
    return item.get("href") or ((item.get("text") or {}).get("link") or {}).get("url")


def _span(item: Json, names: Names) -> str:
    text: str = item.get("plain_text") or (item.get("text") or {}).get("content") or ""
    if (item.get("annotations") or {}).get("strikethrough"):
        return STRUCK + " " * (text != text.strip())  # Its spaces may part the words around it.
    if item.get("type") == "equation":
        return f"${item['equation']['expression']}$"
    if item.get("type") != "mention":
        return text
    kind = item["mention"].get("type")
    value = item["mention"].get(kind)
    if kind in ("page", "database"):
        return names(kind, plain_id(value["id"]), text) or UNTITLED
    if kind == "date":
        return date_text(value)
    if kind == "link_mention":
        return value.get("title") or text
    return text


def date_text(value: Json) -> str:
    # Not Notion's arrow: two ranges in a paragraph would read as a causal chain.
    span = " – ".join(_moment(value[end]) for end in ("start", "end") if value.get(end))
    return f"{span} ({value['time_zone']})" if value.get("time_zone") else span


def _moment(stamp: str) -> str:
    short = re.sub(r"T(\d\d:\d\d)(?::00(?:\.0+)?|(:\d\d)(?:\.\d+)?)?", r" \1\2 ", stamp)
    return re.sub(r"(?:Z|\+00:00)$", "UTC", short).strip()


def property_text(prop: Json, names: Names, format: str = "") -> str:
    """A number's format is not part of Notion's value. Sync adds it, under the key `format`."""
    kind, format = prop["type"], prop.get("format", format)
    if str(prop.get("function")).startswith("percent_"):
        format = "percent"
    value = prop.get(kind)
    if value is None or kind == "button":
        return ""
    match kind:
        case "title" | "rich_text":
            return rich_text(value, names)
        case "formula" | "rollup":
            return property_text(value, names, format)
        case "array":
            return _joined(property_text(item, names, format) for item in value)
        case "incomplete" | "unsupported":
            return ""
        case "select" | "status":
            return value["name"]
        case "multi_select":
            return _joined(option["name"] for option in value)
        case "files":
            return _joined(link(f.get("name", ""), f.get("external", {}).get("url")) for f in value)
        case "date":
            return date_text(value)
        case "created_time" | "last_edited_time":
            return _moment(value)
        case "people":
            return _joined(_person(person, names) for person in value)
        case "created_by" | "last_edited_by":
            return _person(value, names)
        case "relation":
            return _joined(names("page", plain_id(page["id"]), None) for page in value)
        case "unique_id":
            parts = [value.get("prefix"), value["number"]] if value["number"] is not None else []
            return "-".join(str(part) for part in parts if part is not None)
        case "url":
            return prose(value)
        case "verification":
            return value["state"]
        case "place":
            named = _joined(dict.fromkeys([value.get("name"), value.get("address")]))
            return named or f"{value['lat']}, {value['lon']}"
    if isinstance(value, bool):
        return "Yes" if value else "No"
    if isinstance(value, int | float):
        return number_text(value, format)
    if isinstance(value, str):
        return value
    raise ValueError(kind)


def _joined(texts: Iterable[str | None]) -> str:
    return ", ".join(filter(None, texts))


def _person(person: Json, names: Names) -> str:
    return person["name"] or "" if "name" in person else names("user", plain_id(person["id"]), None)


def properties(props: Json, names: Names, problems: list[str]) -> list[tuple[str, str]]:
    """All but the title, by name: the order in which Notion gives them is not stable."""
    lines = []
    for name, prop in sorted(props.items()):
        try:
            if prop["type"] != "title":
                lines.append((writable(name), writable(property_text(prop, names))))
        except MALFORMED:
            problems.append(f"unknown property ({prop.get('type')})")
    return lines


def title_property(props: Json) -> tuple[str, str]:
    """The name of the title property, and the title."""
    for name, prop in props.items():
        if prop.get("type") == "title":
            return name, title_text(prop.get("title"))
    return "", ""


def title_text(items: Iterable[Json] | None) -> str:
    """A page needs a name, so a title that is struck out whole stays."""
    live = rich_text(items, as_given, links=False).strip()
    unstyled = ({**item, "annotations": None} for item in items or ())
    return live or rich_text(unstyled, as_given, links=False).strip()


def is_verified(props: Json) -> bool:
    return any((p.get("verification") or {}).get("state") == "verified" for p in props.values())


def is_cut_short(prop: Json) -> bool:
    """Values stop at 25 references, and only a relation says so."""
    kind = prop.get("type", "")
    if kind == "relation" and "has_more" in prop:
        return bool(prop["has_more"])
    if kind in ("title", "rich_text"):
        items = prop.get(kind) or ()
        return len(items) == REFERENCE_LIMIT or (
            sum(item.get("type") == "mention" for item in items) >= REFERENCE_LIMIT
        )
    return kind in ("people", "relation") and len(prop.get(kind) or ()) >= REFERENCE_LIMIT
