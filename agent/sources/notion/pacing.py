"""How requests share time: one limiter for all, and bounded fan-out."""

import asyncio
import time
from collections import deque
from collections.abc import Awaitable, Callable, Collection
from typing import TypeVar

T = TypeVar("T")
IN_FLIGHT = 12  # Fills a business plan's 10 requests a second at a second's latency.


class Limiter:
    """At most `count` starts in any `seconds`, so no fixed window of that length can overflow."""

    def __init__(self, count: int, seconds: float) -> None:
        self._count, self._seconds = count, seconds
        self._starts: deque[float] = deque()
        self._resume = 0.0
        self._turn = asyncio.Lock()

    def pause(self, seconds: float) -> None:
        self._resume = max(self._resume, time.monotonic() + seconds)

    async def wait(self) -> None:
        async with self._turn:
            while (delay := self._delay()) > 0:
                await asyncio.sleep(delay)
            self._starts.append(time.monotonic())

    def _delay(self) -> float:
        now = time.monotonic()
        while self._starts and self._starts[0] + self._seconds <= now:
            self._starts.popleft()
        free = self._starts[0] + self._seconds if len(self._starts) >= self._count else now
        return max(free, self._resume) - now


async def each(items: Collection[T], work: Callable[[T], Awaitable[object]]) -> None:
    """Work through `items` concurrently. The first failure ends the rest and is raised."""
    remaining = iter(items)

    async def worker() -> None:
        for item in remaining:
            await work(item)

    try:
        async with asyncio.TaskGroup() as group:
            for _ in range(min(IN_FLIGHT, len(items))):
                group.create_task(worker())
    except ExceptionGroup as failures:
        raise failures.exceptions[0] from None
