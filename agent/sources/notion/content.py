"""Fetches what a listing does not hold: a page's tree of blocks, and its long properties."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from urllib.parse import quote, unquote

from agent.sources.ids import plain_id
from agent.sources.notion.api import Api, RequestFailed
from agent.sources.notion.listings import collect
from agent.sources.notion.pacing import each
from agent.sources.notion.values import Json, is_cut_short


@dataclass(slots=True)
class Content:
    blocks: list[Json]
    """As Notion gave them, each with its own under the key `children`. A meeting's have `part`."""
    problems: list[str] = field(default_factory=list)
    """One entry for each block that Notion refuses."""
    failure: RequestFailed | None = None
    """Why a block is missing that another try may bring."""


async def fetch_content(api: Api, page: str, may_copy: Callable[[str], Awaitable[bool]]) -> Content:
    """`may_copy` is asked before the source of a synced block is read."""
    content = Content(await collect(api, f"blocks/{page}/children"))

    async def fill(entry: tuple[Json, frozenset[str]]) -> None:
        block, copying = entry
        try:
            if "type" not in block:
                block.update(await api.request("GET", f"blocks/{block['id']}"))
            if source := _synced_source(block):
                if source in copying or not await may_copy(source):
                    return
                copying |= {source}
            block["children"] = await _children(api, block, source)
            deeper.extend((child, copying) for child in block["children"])
        except RequestFailed as failure:
            if failure.refused:
                content.problems.append(f"unreadable block ({block.get('type', 'no type')})")
            else:
                content.failure = failure

    deeper = [(block, frozenset[str]()) for block in content.blocks]
    while level := [entry for entry in deeper if _holds_more(entry[0])]:
        deeper = []
        await each(level, fill)
    return content


def _holds_more(block: Json) -> bool:
    if block.get("type") in ("child_page", "child_database"):
        return False
    return bool(block.get("has_children", True) or _synced_source(block) or _note_parts(block))


def _synced_source(block: Json) -> str | None:
    source = (block.get("synced_block") or {}).get("synced_from") or {}
    return plain_id(source["block_id"]) if "block_id" in source else None


def _note_parts(block: Json) -> dict[str, str]:
    """The blocks that hold a meeting's summary, notes and transcript, and which each is."""
    parts = (block.get("meeting_notes") or block.get("transcription") or {}).get("children") or {}
    ids = {
        part: parts.get(f"{part.lower()}_block_id") for part in ("Summary", "Notes", "Transcript")
    }
    return {plain_id(id): part for part, id in ids.items() if id}


async def _children(api: Api, block: Json, source: str | None) -> list[Json]:
    if not _holds_more(block):
        return []
    children = []
    if source or block.get("has_children"):
        children = await collect(api, f"blocks/{source or block['id']}/children")
    parts = _note_parts(block)
    for child in children:
        if part := parts.pop(plain_id(child["id"]), None):
            child["part"] = part
    return children + [{"id": id, "part": part} for id, part in parts.items()]


async def complete_properties(api: Api, page: str, props: Json, problems: list[str]) -> None:
    """Replace each value that Notion cut short by the whole of it."""
    for prop in filter(is_cut_short, props.values()):
        kind, id = prop["type"], quote(unquote(prop["id"]), safe="")
        try:
            prop[kind] = [
                item[kind] for item in await collect(api, f"pages/{page}/properties/{id}")
            ]
        except RequestFailed as failure:
            if not failure.refused:
                raise
            problems.append(f"property cut at 25 references ({kind})")
