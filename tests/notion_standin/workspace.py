"""The stand-in's content, and the edits to it. Stamps move only where Notion's do."""

import time
import uuid
from dataclasses import dataclass, field
from datetime import UTC, datetime

from tests.notion_standin.objects import block, dashed, prop


@dataclass(slots=True, eq=False)
class Node:
    id: str
    kind: str
    parent: "Node | None"
    created: str
    edited: str
    title: str | list = ""
    body: dict | None = None
    """A block's type and fields, a page's properties, or a data source's columns."""
    children: list = field(default_factory=list)
    trashed: bool = False
    shared: bool = True
    archived: bool = False
    searchable: bool = True
    partial: bool = False
    """Listings give only its id."""

    def line(self):
        node = self
        while node:
            yield node
            node = node.parent

    @property
    def in_trash(self):
        return any(node.trashed for node in self.line())

    @property
    def visible(self):
        """An unshared page hides what is below it, up to a page that was shared by itself."""
        return next((node.shared for node in self.line() if node.shared is not None), True)


class Workspace:
    def __init__(self):
        self.nodes = {}
        self.users = {}
        self.offset = 0.0
        self.version = 0
        self.auto_advance = 120
        """Seconds that pass before a request that follows an edit. 0 stays in the edit's minute."""
        self.edited_lately = False

    def now(self):
        return time.time() + self.offset

    def advance(self, seconds=0, days=0):
        self.offset += seconds + days * 86_400

    def _stamp(self):
        self.version += 1
        self.edited_lately = True
        return datetime.fromtimestamp(self.now(), UTC).strftime("%Y-%m-%dT%H:%M:00.000Z")

    def _add(self, kind, parent, id=None, **fields):
        id = id or uuid.uuid5(uuid.NAMESPACE_OID, str(len(self.nodes))).hex
        above, stamp = self.nodes[parent] if parent else None, self._stamp()
        node = self.nodes[id] = Node(id, kind, above, stamp, stamp, **{"shared": None, **fields})
        if above:
            above.children.append(node)
        return id

    def _touch(self, id):
        page = next(node for node in self.nodes[id].line() if node.kind != "block")
        if page.kind == "page":
            page.edited = self._stamp()

    def add_page(self, title, *blocks, parent=None, properties=None, **flags):
        """`parent` is a page, a block or a data source. A property that is a string is text."""
        id = self._add("page", parent, title=title, body={}, **flags)
        self.set_properties(id, properties or {})
        self.append(id, *blocks)
        if parent:
            self._touch(parent)
        return id

    def add_database(self, title, parent=None, **flags):
        """Returns the ids of the database and of its first data source."""
        id = self._add("database", parent, title=title, **flags)
        if parent:
            self._touch(parent)
        return id, self.add_source(id, title, **flags)

    def add_source(self, database, title, **flags):
        return self._add("data_source", database, title=title, **flags)

    def set_columns(self, source, **columns):
        """Each is (type, settings), such as ("number", {"format": "euro"})."""
        self.nodes[source].body = {
            name: {"id": f"p%3A{name}", "name": name, "description": None, "type": kind, kind: more}
            for name, (kind, more) in columns.items()
        }
        self.version += 1

    def make_wiki(self, page):
        """The page becomes a database, and its children the rows. Returns the data source."""
        node = self.nodes[page]
        node.kind, node.edited = "database", self._stamp()
        children = [child.id for child in node.children if child.kind == "page"]
        source = self.add_source(page, node.title)
        self.set_columns(source, Verification=("verification", {}))
        for child in children:
            self.move(child, source)
        return source

    def add_user(self, name):
        """Returns the user as Notion often gives one: only an id."""
        id = uuid.uuid5(uuid.NAMESPACE_OID, name).hex
        self.users[id] = name
        return {"object": "user", "id": dashed(id)}

    def append(self, parent, *blocks):
        """Returns the new blocks' ids."""
        ids = []
        for content in blocks:
            spec = content if isinstance(content, dict) else block("paragraph", content)
            ids.append(self._add("block", parent, body=spec))
            if spec["children"]:
                self.append(ids[-1], *spec["children"])
        self._touch(parent)
        return ids

    def add_synced(self, parent, *blocks, source=None):
        """An original synced block with `blocks`, or a copy of the original `source`."""
        origin = source and {"type": "block_id", "block_id": dashed(source)}
        return self.append(parent, block("synced_block", None, *blocks, synced_from=origin))[0]

    def edit(self, id, *blocks, silently=False):
        """Replace the blocks in a page or a block. Pages and databases below it stay."""
        node = self.nodes[id]
        page = next(above for above in node.line() if above.kind != "block")
        before = page.edited
        for child in node.children:
            child.trashed |= child.kind == "block"
        self.append(id, *blocks)
        if silently:
            page.edited = before

    def set_properties(self, id, properties, silently=False):
        for name, value in properties.items():
            self.nodes[id].body[name] = (
                prop("rich_text", value) if isinstance(value, str) else value
            )
        self.version += 1
        if not silently:
            self._touch(id)

    def rename(self, id, title):
        self.nodes[id].title, self.nodes[id].edited = title, self._stamp()

    def move(self, id, parent):
        """A moved page's stamp stays. A moved block changes the pages at both ends."""
        node = self.nodes[id]
        if node.kind == "block":
            self._touch(id)
            self._touch(parent)
        if node.parent:
            node.parent.children.remove(node)
        node.parent = self.nodes[parent]
        node.parent.children.append(node)
        self.version += 1

    def set(self, id, **flags):
        """Change `trashed`, `shared`, `archived`, `searchable` or `partial`. No stamp moves."""
        for name, value in flags.items():
            setattr(self.nodes[id], name, value)
        self.version += 1

    def trash(self, id):
        self.set(id, trashed=True)

    def unshare(self, id):
        self.set(id, shared=False)
