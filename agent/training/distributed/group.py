"""The processes of one run. The first leads; the others only compute their share of each step."""

import os
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import timedelta
from typing import Any

import torch
import torch.distributed as dist
from accelerate import PartialState
from accelerate.utils import patch_environment

from agent.errors import AgentError
from agent.model.base import pick_device
from agent.training.documents import Document, shard

TIMEOUT = timedelta(minutes=10)
"""For a machine that has gone silent. A process that dies is noticed at once."""
_IDLE = timedelta(days=7)
"""A worker has nothing to do while the leader syncs."""


class ProcessGroup:
    """As it is made, one process by itself. `join_group` gives one of several."""

    def __init__(self, rank: int = 0, size: int = 1, commands: Any = None) -> None:
        self.rank, self.size, self._commands = rank, size, commands
        self._in_step = True

    def share(self, documents: Sequence[Document]) -> Sequence[Document]:
        return shard(documents, self.size)[self.rank] if self.size > 1 else documents

    @contextmanager
    def collective(self, *command: Any) -> Iterator[None]:
        """Around work that all do at once. The leader tells the others to enter it too."""
        self._in_step = False
        if self.rank == 0 and self.size > 1:
            with self.communicating():
                dist.broadcast_object_list([command], 0, self._commands)
        yield
        self._in_step = True

    def next_command(self) -> tuple[Any, ...]:
        received: list[Any] = [None]
        with self.communicating():
            dist.broadcast_object_list(received, 0, self._commands)
        return received[0]

    def shut_down(self, result: object) -> None:
        """Workers that were left in the middle of a step stop when the connection closes."""
        if self._in_step and self.rank == 0:
            with suppress(AgentError), self.collective("shut_down", result):
                pass

    def gather(self, value: Any) -> list[Any]:
        """Everyone's `value`. It goes over TCP, which unlike NCCL reports a dead peer."""
        values = [value] * self.size
        if self.size > 1:
            with self.communicating():
                dist.all_gather_object(values, value, self._commands)
        return values

    def all_reduce(self, tensor: torch.Tensor) -> None:
        if self.size > 1:
            with self.communicating():
                dist.all_reduce(tensor)

    @contextmanager
    def communicating(self) -> Iterator[None]:
        try:
            yield
        except RuntimeError as error:
            cause = str(error).strip().partition("\n")[0].partition(". ")[0]
            raise AgentError(
                f"Another process of this run died, or cannot be reached ({cause}). Its log says "
                "why. `train --resume` goes on from the last checkpoint, with any number of "
                "processes."
            ) from None


@contextmanager
def join_group(device_name: str | None, rendezvous: str = "env://") -> Iterator[ProcessGroup]:
    """Join the other processes, which are described in the environment as by torchrun."""
    rank, size = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
    device = pick_device(device_name, int(os.environ["LOCAL_RANK"]))
    options = {"init_method": rendezvous, "rank": rank, "world_size": size, "timeout": TIMEOUT}
    with (
        # Else accelerate would choose the card, and start DeepSpeed before there is an adapter.
        patch_environment(ACCELERATE_TORCH_DEVICE=str(device), ACCELERATE_USE_DEEPSPEED="false"),
        warnings.catch_warnings(action="ignore"),  # It announces how it shares out the cores.
        ProcessGroup().communicating(),
    ):
        PartialState._reset_state()
        state = PartialState(cpu=device.type == "cpu", **options)
        commands = dist.new_group(backend="gloo", timeout=_IDLE if rank else TIMEOUT)
    try:
        yield ProcessGroup(rank, size, commands)
    finally:
        state.destroy_process_group()
        PartialState._reset_state()
