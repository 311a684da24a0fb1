"""A device's free memory, and staying within it."""

import math
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import psutil
import torch

from agent.model import nvml

GIB = 2**30
_OUTSIDE_ALLOCATOR = GIB // 4
"""For the kernels that CUDA loads on first use."""


@cache
def _allowed_share(device: torch.device) -> float:
    """The user's own cap, from before `cap_allocator` changed it."""
    return torch.cuda.get_per_process_memory_fraction(device)


def free_memory(device: torch.device) -> int:
    if device.type == "cuda":
        free, total = torch.cuda.mem_get_info(device)
        # On WSL2, CUDA's figure leaves out what other programs hold.
        if (reported := nvml.free_bytes(str(device))) is not None:
            free = min(free, reported)
        room = free - _OUTSIDE_ALLOCATOR + torch.cuda.memory_reserved(device)
        room = min(room, int(total * _allowed_share(device)))
        return max(0, room - torch.cuda.memory_allocated(device))
    free = psutil.virtual_memory().available
    # A container's limit does not show in the machine's figure. Unlimited reads "max".
    with suppress(OSError, ValueError):
        limit = int(Path("/sys/fs/cgroup/memory.max").read_text())
        free = min(free, limit - psutil.Process().memory_info().rss)
    return free


def cap_allocator(device: torch.device) -> None:
    """Make going over what is free now an error. WSL2 would spill to the host, and crawl."""
    if device.type == "cuda":
        room = free_memory(device) + torch.cuda.memory_allocated(device)
        total = torch.cuda.mem_get_info(device)[1]
        torch.cuda.set_per_process_memory_fraction(room / total, device)


def peak_memory(device: torch.device) -> int:
    if device.type == "cuda":
        return torch.cuda.max_memory_reserved(device)
    status = Path("/proc/self/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024


def head_size(model_config: Any) -> int:
    return (
        getattr(model_config, "head_dim", None)
        or model_config.hidden_size // model_config.num_attention_heads
    )


def batch_size(model: Any, tokens: int) -> int:
    """How many sequences of `tokens` tokens to generate at once."""
    config, size = model.config, model.dtype.itemsize
    cached = 2 * config.num_hidden_layers * config.num_key_value_heads * head_size(config) * size
    if model.device.type == "cpu":
        return max(1, min(128, 2 * GIB // (cached * tokens)))
    # Reading a prompt takes one layer's activations, in fp32 under a LoRA. Sampling copies logits.
    each = (cached + 8 * config.intermediate_size) * tokens + 32 * config.vocab_size
    fitting = max(1.0, 0.7 * free_memory(model.device) / each)
    return min(1024, 2 ** int(math.log2(fitting)))
