"""Documents, and packing them into one pass without padding."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch

from agent.model.tokenizer import Tokens


@dataclass(frozen=True, slots=True)
class Document:
    """Tokens that attend to each other and to nothing else."""

    tokens: Tokens
    first_target: int = 1
    """The tokens before this one are read, but carry no loss."""
    soft_targets: Tokens | None = None
    """For each place with loss, a row of tokens to aim at equally, in place of the next one."""

    @property
    def targets(self) -> Tokens:
        own = self.tokens[self.first_target :, None]
        return own if self.soft_targets is None else self.soft_targets[: len(own)]

    @property
    def target_count(self) -> int:
        return len(self.tokens) - self.first_target


@dataclass(frozen=True)
class Pack:
    """Documents laid end to end."""

    tokens: torch.Tensor
    positions: torch.Tensor
    bounds: list[int]
    """Where each document starts, and where the last one ends."""
    rows: torch.Tensor
    """The places whose next token carries loss."""
    targets: torch.Tensor
    """For each of those, a row of tokens. A single target is repeated to fill its row."""


def to_device(array: np.ndarray, device: torch.device) -> torch.Tensor:
    tensor = torch.from_numpy(array)
    # Only a copy from pinned memory leaves the host free to run ahead.
    return (tensor.pin_memory() if device.type == "cuda" else tensor).to(device, non_blocking=True)


def pack(documents: Sequence[Document], device: torch.device) -> Pack:
    lengths = [len(document.tokens) for document in documents]
    bounds = np.cumsum([0, *lengths])
    tokens = np.concatenate([document.tokens for document in documents]).astype(np.int64)
    positions = np.arange(len(tokens)) - np.repeat(bounds[:-1], lengths)
    places = np.flatnonzero(positions >= np.repeat([d.first_target for d in documents], lengths))
    targets = [document.targets for document in documents]
    width = max(rows.shape[1] for rows in targets)
    targets = [np.broadcast_to(rows, (len(rows), width)) for rows in targets]
    return Pack(
        tokens=to_device(tokens, device),
        positions=to_device(positions, device),
        bounds=bounds.tolist(),
        rows=to_device(places - 1, device),
        targets=to_device(np.concatenate(targets).astype(np.int64, order="C"), device),
    )


def passes(documents: Sequence[Document], limit: int) -> list[list[Document]]:
    """Group documents into few, even passes of at most `limit` tokens. A longer one goes alone."""
    sizes = [0] * math.ceil(sum(min(limit, len(d.tokens)) for d in documents) / limit)
    groups: list[list[Document]] = [[] for _ in sizes]
    for document in sorted(documents, key=lambda document: -len(document.tokens)):
        at = sizes.index(min(sizes))
        if sizes[at] and sizes[at] + len(document.tokens) > limit:
            at = len(sizes)
            sizes.append(0)
            groups.append([])
        groups[at].append(document)
        sizes[at] += len(document.tokens)
    return groups


def shard(documents: Sequence[Document], count: int) -> list[list[Document]]:
    """Share documents out evenly by their tokens. With too few, a shard stays empty."""
    shards: list[list[Document]] = [[] for _ in range(count)]
    sizes = [0] * count
    for document in sorted(documents, key=lambda document: -len(document.tokens)):
        at = sizes.index(min(sizes))
        shards[at].append(document)
        sizes[at] += len(document.tokens)
    return shards
