"""The files that Notion hosts for a page. Their addresses are signed, so no token is sent."""

import asyncio
import re
from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import unquote

import httpx
from tenacity import AsyncRetrying, retry_if_exception, stop_after_attempt

from agent.sources.documents import is_document, is_readable
from agent.sources.files import check_size
from agent.sources.ids import plain_id
from agent.sources.notion.api import TIMEOUT_SECONDS, Api, RequestFailed
from agent.sources.notion.values import Json
from agent.sources.shapes import writable

ATTEMPTS = 4
LONGEST_SECONDS = 600
_HOSTS = re.compile(
    r"(?:[\w-]+\.)*(?:s3[\w.-]*\.amazonaws\.com|notion\.(?:so|com)|notion(?:-static|usercontent)\.com)"
)


class HostedFile(NamedTuple):
    key: str
    """Its block's id, or its place in a property."""
    name: str
    url: str
    version: str
    """Changes with the file. The query of its address changes on every read."""


def in_blocks(blocks: list[Json]) -> Iterator[HostedFile]:
    queue = list(blocks)
    for block in queue:
        queue += block.get("children", ())
        if block.get("type") in ("file", "pdf"):
            edited = block.get("last_edited_time", "")
            yield from _hosted(plain_id(block["id"]), block.get(block["type"]) or {}, edited)


def in_properties(properties: Json) -> Iterator[HostedFile]:
    for name, prop in properties.items():
        names: list[str] = []
        for value in prop.get("files") or ():
            names.append(value.get("name", ""))
            key = f"{prop.get('id', name)} {names.count(names[-1])} {names[-1]}"
            yield from _hosted(writable(key), value, "")


def _hosted(key: str, value: Json, edited: str) -> Iterator[HostedFile]:
    if url := (value.get("file") or {}).get("url"):
        path = url.partition("?")[0]
        given, stored = writable(value.get("name") or ""), unquote(path.rpartition("/")[2])
        if not is_readable(given) and is_readable(stored):  # A file can be renamed in Notion.
            given = f"{given}.{stored.rpartition('.')[2]}" if given else stored
        if is_document(given) and is_document(stored):
            yield HostedFile(key, given or stored, url, f"{path} {edited}")


class Downloads:
    def __init__(self, api: Api, base_url: str) -> None:
        self._api, self._home = api, httpx.URL(base_url)
        self._client: httpx.AsyncClient | None = None

    async def aclose(self) -> None:
        if self._client:
            await self._client.aclose()

    async def get(self, url: str) -> bytes:
        """An InputError says that the file is too large, and RequestFailed that it did not come."""
        retrying = AsyncRetrying(
            retry=retry_if_exception(_may_pass),
            stop=stop_after_attempt(ATTEMPTS),
            wait=self._api.backoff,
            reraise=True,
        )
        try:
            async with asyncio.timeout(LONGEST_SECONDS):
                return await retrying(self._get, url)
        except httpx.HTTPStatusError as error:
            raise RequestFailed(f"its host answered {error.response.status_code}") from None
        except (httpx.HTTPError, httpx.InvalidURL, TimeoutError) as error:
            raise RequestFailed(f"the download failed ({type(error).__name__})") from None

    async def _get(self, url: str) -> bytes:
        self._client = self._client or httpx.AsyncClient(
            timeout=TIMEOUT_SECONDS, follow_redirects=True, event_hooks={"request": [self._check]}
        )
        async with self._client.stream("GET", url) as response:
            response.raise_for_status()
            check_size(int(response.headers.get("content-length", 0)))
            data = bytearray()
            async for chunk in response.aiter_bytes():
                data += chunk
                check_size(len(data))
        return bytes(data)

    async def _check(self, request: httpx.Request) -> None:
        """Runs before each request, those of a redirect included."""
        if not is_hosted(request.url, self._home):
            raise RequestFailed(f"{request.url.host} is not one of Notion's hosts")


def is_hosted(url: httpx.URL, api: httpx.URL) -> bool:
    is_beside_api = (url.scheme, url.host) == (api.scheme, api.host)
    return is_beside_api or (url.scheme == "https" and bool(_HOSTS.fullmatch(url.host)))


def _may_pass(error: BaseException) -> bool:
    if isinstance(error, httpx.HTTPStatusError):
        return error.response.status_code >= 500 or error.response.status_code == 429
    return isinstance(error, httpx.TransportError)
