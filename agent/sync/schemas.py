"""What a row's values owe to its database's schema: number formats, and what rollups draw on."""

import re
from urllib.parse import unquote

from agent.sources.ids import plain_id
from agent.sources.notion.api import RequestFailed
from agent.sources.notion.values import Json
from agent.sync.items import HIDDEN, Item
from agent.sync.workspace import Workspace

_COMPUTED = ("rollup", "formula")
_KEEPS_THE_UNIT = {
    "sum",
    "average",
    "median",
    "min",
    "max",
    "range",
    "show_original",
    "show_unique",
}
_NAMED_IN_FORMULA = re.compile(r'block_property:([^:}]+)|prop\("([^"]+)"\)')


async def shown_properties(workspace: Workspace, page: Item, props: Json) -> Json:
    """With each number's format, less what is computed from excluded pages, and with its mark."""
    shown = dict(props)
    for name, prop in props.items() if page.parent_kind == "data_source" else ():
        if prop.get("type") in ("number", *_COMPUTED) and page.parent:
            if prop["type"] in _COMPUTED and await _is_tainted(workspace, page.parent, name, props):
                del shown[name]
            else:
                shown[name] = {**prop, "format": await _format(workspace, page.parent, name)}
    if page.archived:
        name = "Archived in Notion" if "Archived" in shown else "Archived"
        shown[name] = {"type": "checkbox", "checkbox": True}
    return shown


def _column(schema: Json, key: str | None) -> tuple[str, str, Json]:
    """The name, type and settings of the column with this name or id."""
    by_id = (name for name, column in schema.items() if unquote(column.get("id", "")) == key)
    name = key if key in schema else next(by_id, "")
    kind = schema.get(name, {}).get("type", "")
    return name or "", kind, schema.get(name, {}).get(kind) or {}


def _rolled_up(schema: Json, rollup: Json) -> tuple[str, str | None, str | None]:
    """A rollup's relation, the data source that it leads to, and the column there."""
    name, _, relation = _column(schema, _named(rollup, "relation_property"))
    source = relation.get("data_source_id")
    return name, source and plain_id(source), _named(rollup, "rollup_property")


def _named(rollup: Json, part: str) -> str | None:
    return rollup.get(f"{part}_name") or rollup.get(f"{part}_id")


async def _format(workspace: Workspace, source: str, name: str) -> str:
    schema = await workspace.schema(source)
    _, kind, settings = _column(schema, name)
    if kind == "rollup" and settings.get("function") in _KEEPS_THE_UNIT:
        _, target, column = _rolled_up(schema, settings)
        settings = _column(await workspace.schema(target), column)[2] if target else {}
    return settings.get("format") or ""


async def _is_tainted(workspace: Workspace, source: str, name: str, row: Json) -> bool:
    """Whether a computed value may hold anything of an excluded database or page."""
    if not workspace.hides_anything:
        return False

    async def is_hidden(kind: str, id: str) -> bool:
        ancestry = await workspace.ancestry(kind, id, insist=False)
        if ancestry.status == "unknown":
            raise RequestFailed(f"what a rollup draws on could not be read: {ancestry.error}")
        is_unplaced = ancestry.status == "gone" and kind == "data_source"
        return ancestry.status in HIDDEN or (is_unplaced and bool(workspace.excluded))

    queue: list[tuple[str, str | None]] = [(source, name)]
    for at, key in queue:
        schema = await workspace.schema(at)
        column, kind, settings = _column(schema, key)
        inputs: list[tuple[str, str | None]] = []
        if kind == "rollup":
            relation, target, other = _rolled_up(schema, settings)
            if not target and workspace.excluded:  # Notion hides a relation that is not shared.
                return True
            inputs = [(at, relation), *([(target, other)] if target else [])]
        elif kind == "formula":
            found = _NAMED_IN_FORMULA.findall(settings.get("expression") or "")
            inputs = [(at, unquote(id) or label) for id, label in found]
        elif kind == "relation":
            target = settings.get("data_source_id")
            if target and await is_hidden("data_source", plain_id(target)):
                return True
            for page in row.get(column, {}).get("relation") or () if at == source else ():
                if await is_hidden("page", plain_id(page["id"])):
                    return True
        elif not kind and len(queue) == 1:
            return row[name]["type"] == "rollup" and bool(workspace.excluded)
        queue += [each for each in dict.fromkeys(inputs) if each not in queue]
    return False
