"""The order of the data. It follows from the seed, so a position in it is a few counters."""

from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from agent.training.documents import Document


@dataclass(frozen=True)
class Source:
    share: float
    """Its part of the tokens, relative to the other sources."""
    documents: Callable[[int], Iterator[Document]]
    """An endless stream, from the given place on."""


def rotation(weights: ArrayLike, groups: ArrayLike, seed: int, start: int) -> Iterator[int]:
    """Indexes without end, each as often as its weight says, from place `start` on.

    The first round holds every index of positive weight, and begins with one of each group, so
    that even a run cut short has seen every page.
    """
    weights, groups = np.asarray(weights, float), np.asarray(groups)
    weights = weights / min(1.0, weights.max())
    for epoch in count():
        times = (np.ceil((epoch + 1) * weights) - np.ceil(epoch * weights)).astype(int)
        if start >= times.sum():
            start -= times.sum()
            continue
        random = np.random.default_rng([seed, epoch])
        order = random.permutation(np.repeat(np.arange(len(times)), times))
        if epoch == 0:
            firsts = np.sort(np.unique(groups[order], return_index=True)[1])
            order = np.concatenate([order[firsts], np.delete(order, firsts)])
        yield from map(int, order[start:])
        start = 0


def rotating(
    documents: Sequence[Document], weights: ArrayLike, groups: ArrayLike, seed: int
) -> Callable[[int], Iterator[Document]]:
    return lambda start: (documents[at] for at in rotation(weights, groups, seed, start))


class DataLoader:
    """Mixes sources into batches of about `step_tokens` tokens."""

    def __init__(self, sources: Mapping[str, Source], step_tokens: int) -> None:
        self.sources = {name: source for name, source in sources.items() if source.share > 0}
        self.step_tokens = step_tokens
        zeros = dict.fromkeys(self.sources, 0)
        self.load_state_dict({"batches": 0, "drawn": zeros, "tokens": zeros})

    def next_batch(self) -> list[Document]:
        self.batches += 1
        batch: list[Document] = []
        while True:
            name = min(self.sources, key=lambda name: self.tokens[name] / self.sources[name].share)
            if not self._ready[name]:
                self._ready[name].append(next(self._streams[name]))
            document = self._ready[name][0]
            # Aiming at the running total keeps a long document from lengthening the run.
            room = self.batches * self.step_tokens - sum(self.tokens.values())
            if batch and len(document.tokens) > 2 * room:
                return batch
            batch.append(self._ready[name].popleft())
            self.drawn[name] += 1
            self.tokens[name] += len(document.tokens)

    def prefetch(self) -> None:
        """Make about one batch's documents ahead. That changes neither batches nor the state."""
        shares = sum(source.share for source in self.sources.values())
        for name, ready in self._ready.items():
            due = (self.batches + 1) * self.step_tokens * self.sources[name].share / shares
            due -= self.tokens[name] + sum(len(document.tokens) for document in ready)
            while due >= 0:
                ready.append(next(self._streams[name]))
                due -= len(ready[-1].tokens)

    def state_dict(self) -> dict[str, Any]:
        return {"batches": self.batches, "drawn": self.drawn, "tokens": self.tokens}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self.batches: int = state["batches"]
        self.drawn: dict[str, int] = dict(state["drawn"])
        self.tokens: dict[str, int] = dict(state["tokens"])
        self._streams = {name: s.documents(self.drawn[name]) for name, s in self.sources.items()}
        self._ready: dict[str, deque[Document]] = {name: deque() for name in self.sources}
