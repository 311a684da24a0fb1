"""The GPU and the disk, read without torch and without taking GPU memory."""

import shutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import pynvml

from agent.daemon.state import Gpu
from agent.model.nvml import card
from agent.runs.folders import list_runs
from agent.runs.models import stored_models
from agent.storage import nearest_existing

LEAST_DISK = 32 * 2**20
# Three checkpoints and one being written, each with two optimizer moments; then the adapter.
_ADAPTERS_PER_RUN = 4 * 3 + 1


def read_gpu(device: str | None) -> Gpu | None:
    """The card that `training.device` means; None if that is the CPU, or there is no card."""
    with card(device) as handle, suppress(pynvml.NVMLError):
        if handle is not None:
            memory = pynvml.nvmlDeviceGetMemoryInfo(handle)
            return Gpu(
                name=pynvml.nvmlDeviceGetName(handle),
                memory_used=memory.used,
                memory_total=memory.total,
                utilization=_optional(lambda: pynvml.nvmlDeviceGetUtilizationRates(handle).gpu),
                temperature=_optional(
                    lambda: pynvml.nvmlDeviceGetTemperature(handle, pynvml.NVML_TEMPERATURE_GPU)
                ),
            )
    return None


def _optional(query: Callable[[], int]) -> int | None:
    try:
        return query()
    except pynvml.NVMLError:  # WSL2 and partitioned cards answer only some queries.
        return None


def gpu_in_use(gpu: Gpu | None) -> str | None:
    """Why a run should wait for the card. A desktop's share of it is no reason."""
    if gpu and gpu.memory_used > gpu.memory_total / 2:
        used, total = size(gpu.memory_used), size(gpu.memory_total)
        return f"The GPU is busy: other programs hold {used} of its {total}."
    if gpu and (gpu.utilization or 0) >= 50:
        return "The GPU is busy: other programs are computing on it."
    return None


def free_disk(path: Path) -> int:
    """Free bytes where `path` is, or will be."""
    return shutil.disk_usage(nearest_existing(path)).free


def disk_shortage(output: Path) -> str | None:
    """Why the next run would not fit, judging by the size of the newest adapter."""
    adapter = sum(_bytes(run.adapter, "adapter_model.*") for run in stored_models(output)[-1:])
    saved = sum(_bytes(run.checkpoints, "*") for run in list_runs(output)[-1:])
    needed, free = max(LEAST_DISK, _ADAPTERS_PER_RUN * adapter - saved), free_disk(output)
    if free >= needed:
        return None
    return (
        f"The disk is too full: {output} has {size(free)} free, and a run needs {size(needed)}. "
        "Free some space, or lower training.keep_models."
    )


def _bytes(folder: Path, pattern: str) -> int:
    return sum(file.stat().st_size for file in folder.rglob(pattern))


def size(count: int) -> str:
    return f"{count / 2**30:.1f} GiB" if count >= 2**30 else f"{count / 2**20:.0f} MiB"
