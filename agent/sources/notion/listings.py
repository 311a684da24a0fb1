"""Notion's paginated listings, with their lost cursors and their cut at 10,000 results."""

from collections.abc import AsyncIterator, Callable, Set

from agent.sources.notion.api import Api, RequestFailed
from agent.sources.notion.values import Json

RESTARTS = 10


async def _responses(
    api: Api, method: str, path: str, arguments: Callable[[], Json] = dict
) -> AsyncIterator[tuple[Json, bool]]:
    """Each response, and whether it is a first one: a lost cursor starts the listing again."""
    for restart in range(RESTARTS + 1):
        asked, cursors = {**arguments(), "page_size": 100}, set[str]()
        try:
            while True:
                size = asked["page_size"]
                response = await api.request(method, path, asked)
                if not isinstance(response.get("results"), list):
                    raise RequestFailed("Notion's listing held no results")
                yield response, not cursors
                if not response.get("has_more"):
                    return
                cursor = response.get("next_cursor")
                if not cursor or cursor in cursors:
                    raise RequestFailed("Notion's listing broke off")
                cursors.add(cursor)
                asked["start_cursor"] = cursor
                if asked["page_size"] == size:  # It passed at this size, so try a larger one.
                    asked["page_size"] = min(100, size * 2)
        except RequestFailed as failure:
            if not (cursors and failure.refused):
                raise
            if restart == RESTARTS:
                raise RequestFailed(
                    f"Notion kept losing the listing's cursor ({failure})"
                ) from None


def _is_cut(response: Json) -> bool:
    return (response.get("request_status") or {}).get("type") == "incomplete"


async def collect(api: Api, path: str) -> list[Json]:
    """All of a block's children, or of a property's items, in order."""
    results: list[Json] = []
    async for response, first in _responses(api, "GET", path):
        if first:
            results.clear()
        results += response["results"]
    return results


async def by_edit(api: Api, direction: str, **more: Json) -> AsyncIterator[Json]:
    """Search's responses. A lost cursor repeats the earlier ones."""
    arguments = {"sort": {"timestamp": "last_edited_time", "direction": direction}, **more}
    async for response, _ in _responses(api, "POST", "search", lambda: arguments):
        yield response


async def search(api: Api, see: Callable[[Json], object]) -> bool:
    """Show `see` all that search finds. Returns whether that was everything."""

    async def run(direction: str, seen: set[str], until: Set[str], **more: Json) -> bool:
        cut = False
        async for response in by_edit(api, direction, **more):
            cut |= _is_cut(response)
            for result in response["results"]:
                see(result)
                seen.add(result["id"])
            if any(result["id"] in until for result in response["results"]):
                return True
        return not cut

    newest: set[str] = set()
    try:
        if await run("descending", newest, set()):
            return True
    except RequestFailed:
        if not newest:
            raise
    if await run("ascending", set(), newest):
        return True
    await run("descending", set(), set(), filter={"property": "object", "value": "data_source"})
    return False


async def query(api: Api, source: str, see: Callable[[Json], object], archived: bool) -> bool:
    """Show `see` a data source's rows, some twice. Returns whether they were all of them."""
    reached = ""  # Rows come oldest first, so a cut listing and a lost cursor both go on from here.

    async def run(direction: str, condition: str) -> bool:
        nonlocal reached
        start = reached

        def arguments() -> Json:
            asked: Json = {"sorts": [{"timestamp": "created_time", "direction": direction}]}
            if reached:
                test = condition if reached == start else "on_or_after"
                asked["filter"] = {"timestamp": "created_time", "created_time": {test: reached}}
            return {**asked, "is_archived": True} if archived else asked

        cut = False
        async for response, _ in _responses(api, "POST", f"data_sources/{source}/query", arguments):
            cut |= _is_cut(response)
            for row in response["results"]:
                see(row)
                reached = max(reached, row.get("created_time", ""))
        return not cut

    whole, condition = True, "on_or_after"
    while True:
        start = reached
        if await run("ascending", condition):
            return whole
        if reached != start:
            condition = "on_or_after"
        elif condition == "after" or not reached:
            return False
        else:
            # One minute holds more rows than a listing gives. Its other end may have the rest.
            await run("descending", "equals")
            whole, condition = False, "after"
