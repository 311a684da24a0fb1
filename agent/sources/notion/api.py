"""Requests to Notion, paced and retried. notion-client's own retries cover too few cases."""

import asyncio
import json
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
from tenacity import AsyncRetrying, RetryCallState, retry_if_exception, stop_after_attempt

from agent.config import NotionConfig
from agent.errors import AgentError, InputError
from agent.sources.notion.pacing import IN_FLIGHT, Limiter
from agent.sources.notion.values import Json
from agent.sources.shapes import writable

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
_TOKEN = re.compile(r"\b(?:ntn|secret)_\w{20,}")
_SILENT = logging.Logger(__name__)  # The client logs response bodies, which hold page text.
_SILENT.disabled = True


class RequestFailed(Exception):
    """One request is lost, and the sync goes on. Holds no page text."""

    def __init__(self, why: str, status: int = 0) -> None:
        super().__init__(why)
        self.status = status

    @property
    def refused(self) -> bool:
        """Notion itself said no, so asking again would not help."""
        return self.status in (400, 403, 404)


class Api:
    def __init__(
        self,
        config: NotionConfig,
        token: str | None,
        attempts: int = ATTEMPTS,
        timeout: float = TIMEOUT_SECONDS,
    ) -> None:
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
            timeout_ms=int(timeout * 1000),
            logger=_SILENT,
            retry=False,
        )

    async def aclose(self) -> None:
        await self._client.aclose()

    async def request(self, method: str, path: str, arguments: Json | None = None) -> Json:
        """A listing that keeps failing gets a smaller `page_size`, in `arguments` itself."""

        def ask_for_less(state: RetryCallState) -> None:
            if state.attempt_number >= 2 and arguments and "page_size" in arguments:
                arguments["page_size"] = max(1, arguments["page_size"] // 2)

        # Being told to wait is no failure, so it has attempts of its own.
        waiting = AsyncRetrying(
            retry=retry_if_exception(_is_throttled),
            stop=stop_after_attempt(MAX_WAITS + 1),
            before_sleep=self._pause,
            reraise=True,
        )
        retrying = AsyncRetrying(
            retry=retry_if_exception(lambda error: bool(_passing_fault(error))),
            stop=stop_after_attempt(self._attempts),
            wait=self.backoff,
            before_sleep=ask_for_less,
            reraise=True,
        )
        try:
            answer: Json = await retrying(waiting.__call__, self._send, method, path, arguments)
        except Exception as error:
            if fault := _passing_fault(error):
                raise self._lost(f"{fault}, {self._attempts} times") from None
            if isinstance(error, HTTPResponseError):
                raise self._refusal(error) from None
            raise
        self._lost_in_a_row = 0
        return answer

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
        if error.status == 401:
            return InputError(
                f"Notion does not accept NOTION_TOKEN: it is wrong or revoked.{TOKEN_STEPS}"
            )
        if _is_blocked(error):
            return self._lost("Notion blocked the request (429); its support can say why")
        code = getattr(error.code, "value", "")
        if not code or code.startswith("notionhq"):  # A proxy's 404 confirms no deletion.
            return self._lost(f"the answer ({error.status}) was not Notion's")
        return RequestFailed(_answered(error), error.status)

    def _lost(self, why: str) -> Exception:
        self._lost_in_a_row += 1
        return unreachable(why) if self._lost_in_a_row >= OUTAGE else RequestFailed(why)

    def backoff(self, state: RetryCallState) -> float:
        """Doubles from one request's share of the minute: 42 s over all attempts by default."""
        doublings = min(state.attempt_number, ATTEMPTS) - 1
        return self._slot * 2**doublings * random.uniform(0.75, 1.25)

    def _pause(self, state: RetryCallState) -> None:
        """The limiter holds back every request, not only the one that was refused."""
        error = state.outcome and state.outcome.exception()
        assert isinstance(error, HTTPResponseError)
        self._limiter.pause(self._retry_after(error) or self.backoff(state))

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
    advice = "Check the network, notion.base_url and Notion's status page, and run `sync` again."
    if isinstance(why, RequestFailed) and why.refused:
        advice = "Notion rejects the request itself. Check notion.base_url, or upgrade hldp-agent."
    return AgentError(f"Cannot read from Notion: {why}. No page was lost. {advice}")


def _is_blocked(error: HTTPResponseError) -> bool:
    return "public_api_request_blocked" in error.body


def _is_throttled(error: BaseException) -> bool:
    if not isinstance(error, HTTPResponseError):
        return False
    return error.status in (429, 529) and not _is_blocked(error)


def _passing_fault(error: BaseException) -> str:
    """What went wrong, if another attempt may go right."""
    match error:
        case HTTPResponseError() if error.status >= 500 or error.status in (408, 409):
            return _answered(error)
        case RequestTimeoutError():
            return "Notion did not answer in time"
        case httpx.RequestError():
            return f"the connection failed ({type(error).__name__})"
        case ValueError():
            return "the answer was not Notion's JSON"
    return ""


def _answered(error: HTTPResponseError) -> str:
    with suppress(ValueError, KeyError, TypeError):
        body = json.loads(error.body)
        message = _TOKEN.sub("…", " ".join(str(body["message"]).split()))[:300].rstrip(".")
        return writable(f"Notion answered {error.status} {body['code']}: {message}")
    return f"Notion answered {error.status}"
