"""The GPU as its driver sees it. Loads no torch, and takes no GPU memory."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import pynvml

_FIRST_DRIVER = {"11": 450, "12": 525, "13": 580}
"""For each major version of CUDA."""


@contextmanager
def card(device: str | None) -> Iterator[Any]:
    """NVML's handle for what `training.device` means; None for the CPU, or with no such card."""
    with ExitStack() as stack:
        try:
            pynvml.nvmlInit()
            stack.callback(pynvml.nvmlShutdown)
            handle = None if device == "cpu" else _handle(device)
        except (pynvml.NVMLError, IndexError):
            handle = None
        yield handle


def _handle(device: str | None) -> Any:
    name = (device or "").partition(":")[2] or "0"
    if (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        name = visible.split(",")[int(name)].strip()
    if name.isdigit():
        return pynvml.nvmlDeviceGetHandleByIndex(int(name))
    return pynvml.nvmlDeviceGetHandleByUUID(name)


def free_bytes(device: str) -> int | None:
    with card(device) as handle:
        try:
            return None if handle is None else pynvml.nvmlDeviceGetMemoryInfo(handle).free
        except pynvml.NVMLError:  # A partitioned card does not say.
            return None


def unusable_card(device: str | None, cuda: str | None) -> str | None:
    """Why a torch that is built for `cuda`, and sees no GPU, cannot use the card that is there."""
    with card(device) as handle:
        if handle is None:
            return None
        name, driver = pynvml.nvmlDeviceGetName(handle), pynvml.nvmlSystemGetDriverVersion()
        major, minor = divmod(pynvml.nvmlSystemGetCudaDriverVersion() // 10, 100)
    build = f"a build of torch for CUDA {major}.{minor} or older"
    if not cuda:
        cause = f"this torch is built for the CPU alone. Install {build}."
    elif int(needed := cuda.partition(".")[0]) > major:
        first = f" ({_FIRST_DRIVER[needed]} or newer)" if needed in _FIRST_DRIVER else ""
        cause = (
            f"driver {driver} is too old for torch's CUDA {cuda}. Install a driver for "
            f"CUDA {needed}{first}, or {build}."
        )
    else:
        cause = f"CUDA does not start on driver {driver}. After a driver update, restart."
    return f"torch cannot use the {name}: {cause} To work without it, set training.device to cpu."
