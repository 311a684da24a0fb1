"""Builders for the content that a test puts into the stand-in."""

import uuid

USER = {"object": "user", "id": "00000000-0000-4000-8000-0000000000f1"}
_PLAIN = dict.fromkeys(("bold", "italic", "strikethrough", "underline", "code"), False)
_COLOURED = {
    "paragraph": {},
    "bulleted_list_item": {},
    "numbered_list_item": {},
    "quote": {},
    "toggle": {},
    "to_do": {"checked": False},
    "callout": {"icon": {"type": "emoji", "emoji": "💡"}},
    **{f"heading_{level}": {"is_toggleable": False} for level in (1, 2, 3, 4)},
}


def dashed(id):
    return str(uuid.UUID(id))


def _span(kind, value, plain, href=None):
    annotations = {**_PLAIN, "color": "default"}
    return {
        "type": kind,
        kind: value,
        "annotations": annotations,
        "plain_text": plain,
        "href": href,
    }


def text(content, url=None, **styles):
    span = _span("text", {"content": content, "link": url and {"url": url}}, content, url)
    return {**span, "annotations": {**span["annotations"], **styles}}


def mention(kind, value, plain=""):
    """A page's or database's mention takes its id, and is labelled when it is served."""
    if kind in ("page", "database"):
        href, value = f"https://www.notion.so/{value}", {"id": dashed(value)}
        return _span("mention", {"type": kind, kind: value}, plain, href)
    return _span("mention", {"type": kind, kind: value}, plain)


def rich(content):
    items = content if isinstance(content, list) else [content]
    return [text(item) if isinstance(item, str) else item for item in items if item]


def block(kind, content=None, /, *children, **fields):
    """A block. Among `children`, as on a page, a string is a paragraph."""
    if kind in _COLOURED:
        fields = {"color": "default", **_COLOURED[kind], **fields}
    if kind == "code":
        fields = {"caption": [], "language": "plain text", **fields}
    if content is not None:
        fields["rich_text"] = rich(content)
    return {"type": kind, kind: fields, "children": children}


def table(*rows, header=True):
    cells = [block("table_row", cells=[rich(cell) for cell in row]) for row in rows]
    shape = {"table_width": len(rows[0]), "has_column_header": header, "has_row_header": False}
    return block("table", None, *cells, **shape)


def prop(kind, value):
    """A property value. Text, options and relations take plain strings and ids."""
    if kind in ("title", "rich_text"):
        value = rich(value)
    elif kind in ("select", "status"):
        value = _option(value)
    elif kind == "multi_select":
        value = [_option(name) for name in value]
    elif kind == "relation":
        value = [{"id": dashed(id)} for id in value]
    return {"type": kind, kind: value}


def _option(name):
    return {"id": name, "name": name, "color": "default"}
