"""Requests to Notion, paced and retried. notion-client's own retries cover too few cases."""

import asyncio
import logging
import math
import random
import re
import time
from contextlib import aclosing, suppress
from email.utils import parsedate_to_datetime
from typing import Any

import httpx
from notion_client import AsyncClient
from notion_client.errors import HTTPResponseError, RequestTimeoutError

from agent.config import NotionConfig
from agent.errors import AgentError, InputError
from agent.sources.notion.pacing import IN_FLIGHT, Limiter
from agent.sources.notion.values import Json

VERSION = "2026-03-11"
TIMEOUT_SECONDS = 60.0
ATTEMPTS = 8
MAX_WAITS = 30
OUTAGE = 2 * IN_FLIGHT
"""This many requests in a row, each failing every attempt, end the sync."""

TOKEN_STEPS = (
    "\n  1. Open https://www.notion.so/profile/integrations and create or open an internal"
    " integration that may read content."
    "\n  2. Copy its secret, and write NOTION_TOKEN=<the secret> in .env beside config.json."
    " A NOTION_TOKEN in the environment wins over that file."
)
SHARE_STEPS = (
    "\n  1. In Notion, open the top page of what the model should learn."
    "\n  2. Choose ••• > Connections, and add the integration. The pages below come with it."
    "\n  3. Wait a minute, then check with `sync --dry-run`."
)
_SILENT = logging.Logger(__name__)  # The client logs response bodies, which hold page text.
_SILENT.disabled = True


class RequestFailed(Exception):
    """One request is lost, and the sync goes on. Holds nothing of the request or the answer."""

    def __init__(self, why: str, status: int = 0) -> None:
        super().__init__(why)
        self.status = status

    @property
    def refused(self) -> bool:
        """Notion itself said no, so asking again would not help."""
        return self.status in (400, 403, 404)


class Api:
    def __init__(self, config: NotionConfig, token: str | None, attempts: int = ATTEMPTS) -> None:
        if not token:
            raise InputError(f"NOTION_TOKEN is not set. To connect Notion:{TOKEN_STEPS}")
        if not re.fullmatch(r"[!-~]+", token):
            raise InputError(f"NOTION_TOKEN holds spaces or odd characters.{TOKEN_STEPS}")
        self.requests, self._attempts = 0, attempts
        self.now = time.time()
        """Notion's clock at its latest answer. Stamps are compared with this, not with ours."""
        self.began = math.inf
        """The same clock at its first answer."""
        rate = config.requests_per_minute
        self._slot = 60 / rate
        self._limiter = Limiter(rate, 61)  # The extra second absorbs uneven travel times.
        self._queries = Limiter(max(3, rate // 200), 1.05)
        self._in_flight = asyncio.Semaphore(IN_FLIGHT)
        self._lost_in_a_row = 0
        self._client = AsyncClient(
            client=httpx.AsyncClient(event_hooks={"response": [self._read_clock]}),
            auth=token,
            base_url=config.base_url.rstrip("/").removesuffix("/v1"),
            notion_version=VERSION,
            timeout_ms=int(TIMEOUT_SECONDS * 1000),
            logger=_SILENT,
            retry=False,
        )

    async def aclose(self) -> None:
        await self._client.aclose()

    async def request(self, method: str, path: str, arguments: Json | None = None) -> Json:
        """A listing that keeps failing gets a smaller `page_size`, in `arguments` itself."""
        failures = waits = 0
        while True:
            try:
                answer = await self._send(method, path, arguments)
                self._lost_in_a_row = 0
                return answer
            except HTTPResponseError as error:
                why = f"Notion answered {error.status}"
                if error.status in (429, 529) and not _is_blocked(error) and waits < MAX_WAITS:
                    waits += 1
                    self._limiter.pause(self._retry_after(error) or self._backoff(waits))
                    continue
                if error.status == 401:
                    raise InputError(
                        f"Notion does not accept NOTION_TOKEN: it is wrong or revoked.{TOKEN_STEPS}"
                    ) from None
                if error.status < 500 and error.status not in (408, 409):
                    raise self._refusal(error) from None
            except RequestTimeoutError:
                why = "Notion did not answer in time"
            except httpx.RequestError as error:
                why = f"the connection failed ({type(error).__name__})"
            except ValueError:
                why = "the answer was not Notion's JSON"
            failures += 1
            if failures >= self._attempts:
                raise self._lost(f"{why}, {failures} times")
            if failures >= 2 and arguments and "page_size" in arguments:
                arguments["page_size"] = max(1, arguments["page_size"] // 2)
            await asyncio.sleep(self._backoff(failures))

    async def _send(self, method: str, path: str, arguments: Json | None) -> Json:
        query, body = (arguments, None) if method == "GET" else (None, arguments)
        async with self._in_flight:
            if path.endswith("/query"):
                await self._queries.wait()
            await self._limiter.wait()
            self.requests += 1
            answer: Any = await self._client.request(path, method, query, body)
        if not isinstance(answer, dict) or "object" not in answer:
            raise ValueError
        return answer

    def _refusal(self, error: HTTPResponseError) -> Exception:
        if _is_blocked(error):
            return self._lost("Notion blocked the request (429); its support can say why")
        code = getattr(error.code, "value", "")
        if not code or code.startswith("notionhq"):  # A proxy's 404 confirms no deletion.
            return self._lost(f"the answer ({error.status}) was not Notion's")
        return RequestFailed(f"Notion answered {error.status} {code}", error.status)

    def _lost(self, why: str) -> Exception:
        self._lost_in_a_row += 1
        return unreachable(why) if self._lost_in_a_row >= OUTAGE else RequestFailed(why)

    def _backoff(self, failures: int) -> float:
        """Doubles from one request's share of the minute: 42 s over all attempts by default."""
        return self._slot * 2 ** (min(failures, ATTEMPTS) - 1) * random.uniform(0.75, 1.25)

    def _retry_after(self, error: HTTPResponseError) -> float:
        value = error.headers.get("retry-after", "")
        with suppress(ValueError):
            return float(value)
        with suppress(ValueError):
            return parsedate_to_datetime(value).timestamp() - self.now
        return 0

    async def _read_clock(self, response: httpx.Response) -> None:
        with suppress(ValueError):
            self.now = parsedate_to_datetime(response.headers.get("date", "")).timestamp()
        self.began = min(self.began, self.now)


async def sees_a_page(config: NotionConfig, token: str) -> bool:
    """A quick check of the token and the connection."""
    async with aclosing(Api(config, token, attempts=2)) as api:
        try:
            return bool((await api.request("POST", "search", {"page_size": 1})).get("results"))
        except RequestFailed as failure:
            raise unreachable(failure) from None


def unreachable(why: object) -> AgentError:
    return AgentError(
        f"Cannot read from Notion: {why}. No page was lost. Check the network, notion.base_url "
        "and Notion's status page, and run `sync` again."
    )


def _is_blocked(error: HTTPResponseError) -> bool:
    return "public_api_request_blocked" in error.body
