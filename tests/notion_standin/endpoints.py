"""The read endpoints of Notion's API, with its limits on listings and references."""

import operator
import re
import uuid
from urllib.parse import quote, unquote

from tests.notion_standin.objects import USER, dashed, prop, rich
from tests.notion_standin.workspace import Workspace

_TESTS = {"on_or_after": operator.ge, "after": operator.gt, "equals": operator.eq}
_LONG = ("title", "rich_text", "people", "relation")


class Refusal(Exception):
    def __init__(self, status, code, headers=None, **more):
        self.status, self.headers = status, headers or {}
        message = code.replace("_", " ")
        self.body = {"object": "error", "status": status, "code": code, "message": message, **more}


class Endpoints(Workspace):
    def __init__(self):
        super().__init__()
        self.page_size = 100
        """Lower it for short responses."""
        self.listing_limit = 10_000
        self.frozen_search = None
        self.knows_archived = True
        self._listings = {}

    def freeze_search(self):
        """Search goes on giving today's answer, as the real one does while it lags."""
        self.frozen_search = [self._listed(node) for node in self._searchable()]

    def answer(self, method, path, arguments):
        route = re.sub(r"/[0-9a-f-]{32,36}(?=/|$)", "/ID", path, count=1)
        id = path.split("/")[3].replace("-", "") if "/ID" in route else None
        match method, *route.split("/")[2:]:
            case "POST", "search":
                return self._search(arguments)
            case "POST", "data_sources", "ID", "query":
                return self._query(self._get(id, "data_source"), arguments)
            case "GET", "blocks", "ID", "children":
                is_wiki = id in self.nodes and any(
                    c.kind == "block" for c in self.nodes[id].children
                )
                return self._children(
                    self._get(id, "block", "page", is_wiki and "database"), arguments
                )
            case "GET", "blocks", "ID":
                return self._block(self._get(id, "block", "page", "database"))
            case "GET", "pages" | "databases" | "data_sources" as kind, "ID":
                return self._object(self._get(id, kind[:-1]))
            case "GET", "pages", "ID", "properties", name:
                return self._property(self._get(id, "page"), unquote(name), arguments)
            case "GET", "users", "me":
                return {**USER, "name": "Stand-in", "avatar_url": None, "type": "bot", "bot": {}}
            case "GET", "users", "ID" if id in self.users:
                named = {"id": dashed(id), "name": self.users[id], "avatar_url": None}
                return {"object": "user", **named, "type": "person", "person": {}}
            case "GET", "users", "ID":
                raise Refusal(404, "object_not_found")
        raise Refusal(400, "invalid_request_url")

    def _get(self, id, *kinds):
        node = self.nodes.get(id)
        if not node or not node.visible:
            raise Refusal(404, "object_not_found")
        if node.kind not in kinds:
            raise Refusal(400, "validation_error")
        return node

    def _list(self, kind, items, arguments, render, cut=False):
        size, cursor = int(arguments.get("page_size", 100)), arguments.get("start_cursor", "at-0")
        if not 1 <= size <= 100 or not cursor.startswith("at-"):
            raise Refusal(400, "validation_error")
        start = int(cursor[3:])
        total = min(len(items), self.listing_limit) if cut else len(items)
        end = min(start + min(size, self.page_size), total)
        listing = {"object": "list", "type": kind, kind: {}, "has_more": end < total}
        listing["next_cursor"] = f"at-{end}" if end < total else None
        if end == total < len(items):
            reason = "query_result_limit_reached"
            listing["request_status"] = {"type": "incomplete", "incomplete_reason": reason}
        return {**listing, "results": [render(item) for item in items[start:end]]}

    def _cached(self, key, arguments, build):
        """Sorting 50,000 pages again for each response would make the stand-in the slow side."""
        key = key, repr({k: v for k, v in arguments.items() if k in ("sort", "sorts", "filter")})
        if self._listings.get(key, (None,))[0] != self.version:
            self._listings[key] = self.version, build()
        return self._listings[key][1]

    def _searchable(self):
        nodes = (node for node in self.nodes.values() if node.kind in ("page", "data_source"))
        return [node for node in nodes if node.searchable and node.visible and not node.in_trash]

    def _search(self, arguments):
        if self.frozen_search is not None:
            return self._list("page_or_data_source", self.frozen_search, arguments, dict)

        def build():
            kind = arguments.get("filter", {}).get("value")
            nodes = [node for node in self._searchable() if kind in (None, node.kind)]
            nodes.sort(key=lambda node: node.edited)
            ascending = arguments.get("sort", {}).get("direction") == "ascending"
            return nodes if ascending else nodes[::-1]

        nodes = self._cached("search", arguments, build)
        return self._list("page_or_data_source", nodes, arguments, self._listed, cut=True)

    def _query(self, source, arguments):
        archived = arguments.get("is_archived", False)
        if archived and not self.knows_archived:
            raise Refusal(400, "validation_error")

        def build():
            rows = [n for n in source.children if n.visible and not n.in_trash]
            # A database in a wiki is listed as its data sources.
            rows = [r for n in rows for r in (n.children if n.kind == "database" else [n])]
            rows = [row for row in rows if row.archived == archived]
            for test, stamp in arguments.get("filter", {}).get("created_time", {}).items():
                rows = [row for row in rows if _TESTS[test](row.created, stamp)]
            rows.sort(key=lambda row: row.created)
            ascending = arguments.get("sorts", [{}])[0].get("direction") == "ascending"
            return rows if ascending else rows[::-1]

        rows = self._cached((source.id, archived), arguments, build)
        return self._list("page_or_data_source", rows, arguments, self._listed, cut=True)

    def _inside(self, node):
        origin = node.kind == "block" and node.body.get("synced_block", {}).get("synced_from")
        holder = self.nodes[origin["block_id"].replace("-", "")] if origin else node
        return holder, [
            child for child in holder.children if not child.trashed and child.kind != "data_source"
        ]

    def _children(self, node, arguments):
        holder, children = self._inside(node)
        if not holder.visible:
            raise Refusal(404, "object_not_found")
        if node.kind == "block" and node.body["type"] == "unsupported":
            raise Refusal(400, "validation_error")
        return self._list("block", children, arguments, self._listed_block)

    def _property(self, page, id, arguments):
        value = self._properties(page).get(id.removeprefix("p:"))
        if not value or value["type"] not in _LONG:
            raise Refusal(404, "object_not_found")
        kind, id = value["type"], value["id"]
        items = [{"object": "property_item", "id": id, "type": kind, kind: v} for v in value[kind]]
        listing = self._list("property_item", items, arguments, dict)
        return {**listing, "property_item": {"id": id, "type": kind, kind: {}, "next_url": None}}

    def _listed(self, node):
        return {"object": "page", "id": dashed(node.id)} if node.partial else self._object(node)

    def _listed_block(self, node):
        partial = node.partial and node.kind == "block"
        return {"object": "block", "id": dashed(node.id)} if partial else self._block(node)

    def _common(self, node, kind):
        return {
            "object": kind,
            "id": dashed(node.id),
            "parent": _parent(node),
            "created_time": node.created,
            "last_edited_time": node.edited,
            "in_trash": node.in_trash,
        }

    def _block(self, node):
        if node.kind == "block":
            kind = node.body["type"]
            value = self._live(node.body[kind])
        else:
            kind, value = f"child_{node.kind}", {"title": self._title(node)}
        return {
            **self._common(node, "block"),
            "created_by": USER,
            "last_edited_by": USER,
            "has_children": node.kind != "database" and bool(self._inside(node)[1]),
            "type": kind,
            kind: value,
        }

    def _object(self, node):
        url = f"https://www.notion.so/{node.id}"
        found = {**self._common(node, node.kind), "url": url, "public_url": None}
        found.update(icon=None, cover=None)
        if node.kind != "database":
            found.update(created_by=USER, last_edited_by=USER)
        if node.kind == "page":
            values = {name: _cut(value) for name, value in self._properties(node).items()}
            return {**found, "is_locked": False, "is_archived": node.archived, "properties": values}
        found.update(title=rich(node.title), description=[], is_inline=False)
        if node.kind == "database":
            sources = [
                {"id": dashed(s.id), "name": s.title}
                for s in node.children
                if s.kind == "data_source" and not s.trashed
            ]
            return {**found, "is_locked": False, "data_sources": sources}
        name = {"id": "title", "name": "Name", "description": None, "type": "title", "title": {}}
        return {
            **found,
            "database_parent": _parent(node.parent),
            "properties": {"Name": name, **(node.body or {})},
        }

    def _properties(self, page):
        values = dict(page.body)
        if not any(value["type"] == "title" for value in values.values()):
            is_row = page.parent and page.parent.kind == "data_source"
            values["Name" if is_row else "title"] = prop("title", page.title)
        return {n: {"id": quote(f"p:{n}", safe=""), **self._live(v)} for n, v in values.items()}

    def _title(self, node):
        return "".join(item["plain_text"] for item in rich(node.title))

    def _live(self, value):
        """Mentions show today's titles, and a hosted file has a new URL on every read."""
        if isinstance(value, list):
            return [self._live(item) for item in value]
        if not isinstance(value, dict) or "text" in value:
            return value
        if "expiry_time" in value:
            return {**value, "url": f"{value['url']}?X-Amz-Signature={uuid.uuid4().hex}"}
        if (kind := value.get("mention", {}).get("type")) in ("page", "database"):
            node = self.nodes.get(value["mention"][kind]["id"].replace("-", ""))
            return {
                **value,
                "plain_text": self._title(node) if node and node.visible else "Untitled",
            }
        return {key: self._live(item) for key, item in value.items()}


def _parent(node):
    above = node.parent
    if above is None:
        return {"type": "workspace", "workspace": True}
    if above.kind == "data_source":
        database = {"database_id": dashed(above.parent.id)}
        if node.kind == "database":
            return {"type": "database_id", **database}
        return {"type": "data_source_id", "data_source_id": dashed(above.id), **database}
    return {"type": f"{above.kind}_id", f"{above.kind}_id": dashed(above.id)}


def _cut(value):
    kind = value["type"]
    if kind not in _LONG:
        return value
    kept, references = [], 0
    for item in value[kind]:
        references += item.get("type") != "text"
        if references > 25:
            break
        kept.append(item)
    more = {"has_more": len(kept) < len(value[kind])} if kind == "relation" else {}
    return {**value, kind: kept, **more}
