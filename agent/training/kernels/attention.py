"""Causal attention within each document of a pack. Tensors are (tokens, heads, head size)."""

from collections.abc import Callable
from itertools import pairwise
from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from agent.training.documents import Pack, to_device

BLOCK = 128
Backward = Callable[[Tensor], tuple[Tensor, ...]]


class Attention(Protocol):
    def __call__(self, q: Tensor, k: Tensor, v: Tensor) -> tuple[Tensor, Backward]:
        """The output, and the function from its gradient to those of q, k and v."""


def has_flash(device: torch.device, dtype: torch.dtype) -> bool:
    return device.type == "cuda" and dtype == torch.bfloat16


def attention_for(pack: Pack, dtype: torch.dtype, window: int | None) -> Attention:
    if has_flash(pack.tokens.device, dtype):
        return flash_attention(pack, window)
    return blocked_attention(pack, dtype, window)


def flash_attention(pack: Pack, window: int | None) -> Attention:
    """The operators under `varlen_attn`, which in torch 2.11 cannot share keys among heads."""
    aten, bounds = torch.ops.aten, to_device(np.array(pack.bounds, np.int32), pack.tokens.device)
    longest, dropout, causal = int(np.diff(pack.bounds).max()), 0.0, True
    layout = (bounds, bounds, longest, longest, dropout, causal)
    reach = {"window_size_left": window - 1 if window else -1, "window_size_right": 0}

    def attend(q: Tensor, k: Tensor, v: Tensor) -> tuple[Tensor, Backward]:
        out, lse, *rng, _ = aten._flash_attention_forward(q, k, v, *layout, False, **reach)
        return out, lambda grad: aten._flash_attention_backward(
            grad, q, k, v, out, lse, *layout, *rng, **reach
        )

    return attend


def _cuts(bounds: list[int]) -> list[int]:
    """Short documents share a block. A long one starts its own, so that shapes come up again."""
    cuts = [0]
    for start, end in pairwise(bounds):
        if end - cuts[-1] > BLOCK:
            cuts += range(start if start > cuts[-1] else start + BLOCK, end, BLOCK)
        if end - start > BLOCK:
            cuts.append(end)
    return cuts if cuts[-1] == bounds[-1] else [*cuts, bounds[-1]]


def blocked_attention(pack: Pack, dtype: torch.dtype, window: int | None) -> Attention:
    """Batched matmuls over blocks of queries. On a CPU this beats torch's fused kernel."""
    places = np.arange(pack.bounds[-1])
    first_key = np.repeat(pack.bounds[:-1], np.diff(pack.bounds))
    if window:
        first_key = np.maximum(first_key, places - window + 1)
    blocks = []
    for start, stop in pairwise(_cuts(pack.bounds)):
        queries, keys = slice(start, stop), slice(first_key[start], stop)
        seen = places[keys]
        hidden = (seen > places[queries, None]) | (seen < first_key[queries, None])
        # In a long document only the last columns hide anything.
        clear = int(hidden.any(0).argmax()) // 32 * 32
        mask = np.where(hidden[:, None, clear:], -np.inf, 0).astype(np.float32)
        blocks.append((queries, keys, clear, to_device(mask, pack.tokens.device).to(dtype)))

    def attend(q: Tensor, k: Tensor, v: Tensor) -> tuple[Tensor, Backward]:
        (tokens, heads, size), kv_heads = q.shape, k.shape[1]
        scale = size**-0.5

        def grouped(x: Tensor) -> Tensor:
            """The heads that share a key become more rows of one matrix."""
            return x.view(tokens, kv_heads, -1, size).transpose(0, 1)

        q = grouped(q * scale)
        k, v = k.transpose(0, 1).contiguous(), v.transpose(0, 1).contiguous()
        k_columns = k.mT.contiguous()  # A transposed operand would be repacked for every block.
        out = v.new_empty(tokens, heads, size)
        saved = []
        for queries, keys, clear, mask in blocks:
            rows = q[:, queries].reshape(kv_heads, -1, size)
            scores = torch.bmm(rows, k_columns[..., keys])
            scores.unflatten(1, (len(mask), -1))[..., clear:].add_(mask)
            probs = scores.softmax(-1)
            grouped(out)[:, queries] = torch.bmm(probs, v[:, keys]).unflatten(1, (len(mask), -1))
            saved.append((rows, probs))

        def backward(grad: Tensor) -> tuple[Tensor, ...]:
            dq, dk, dv = torch.empty_like(grad), torch.zeros_like(k), torch.zeros_like(v)
            v_columns = v.mT.contiguous()
            for (queries, keys, _, mask), (rows, probs) in zip(blocks, saved, strict=True):
                d_out = grouped(grad)[:, queries].reshape(kv_heads, -1, size)
                d_probs = torch.bmm(d_out, v_columns[..., keys])
                d_scores = torch._softmax_backward_data(d_probs, probs, -1, probs.dtype)
                d_rows = torch.bmm(d_scores, k[:, keys])
                grouped(dq)[:, queries] = d_rows.unflatten(1, (len(mask), -1))
                dk[:, keys] += torch.bmm(d_scores.mT, rows)
                dv[:, keys] += torch.bmm(probs.mT, d_out)
            return dq.mul_(scale), dk.transpose(0, 1), dv.transpose(0, 1)

        return out, backward

    return attend
