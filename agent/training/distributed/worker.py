"""A process after the first. It follows commands, and needs neither pages nor a shared disk."""

import logging
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from accelerate.utils import check_cuda_p2p_ib_support, patch_environment

from agent.config import TrainingConfig
from agent.errors import AgentError
from agent.model.base import load_base, pick_device
from agent.model.files import locate
from agent.model.tokenizer import Tokenizer
from agent.training.build import build_engine
from agent.training.distributed.group import ProcessGroup, join_group

logger = logging.getLogger(__name__)
# Pages are private, so the processes of one machine talk on loopback.
_LOOPBACK = {"GLOO_SOCKET_IFNAME": "lo", "NCCL_SOCKET_IFNAME": "lo", "NCCL_IB_DISABLE": "1"}


def run_worker(group: ProcessGroup, device_name: str | None) -> Any:
    """Work until the leader is done. Gives the leader's result."""
    # The leader hears these too, and needs its workers until it has saved.
    before = {n: signal.signal(n, signal.SIG_IGN) for n in (signal.SIGINT, signal.SIGTERM)}
    try:
        return _follow(group, device_name)
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _follow(group: ProcessGroup, device_name: str | None) -> Any:
    engine = None
    while True:
        match group.next_command():
            case "shut_down", result:
                return result
            case "build_engine", engine_config:
                folder = locate(engine_config.settings.model_name, engine_config.revision)
                device = pick_device(device_name, int(os.environ["LOCAL_RANK"]))
                model = load_base(folder, device, engine_config.settings.use_4bit)
                engine = build_engine(
                    model, Tokenizer(folder), engine_config, group, logger.warning
                )
            case method, *arguments:
                getattr(engine, method)(*arguments)


@contextmanager
def start_workers(settings: TrainingConfig) -> Iterator[ProcessGroup]:
    """Start the workers that the config asks for, on this machine, and end them afterwards."""
    size = settings.processes or 1
    if size == 1 and not settings.deepspeed:
        yield ProcessGroup()
        return
    pick_device(settings.device, size - 1)
    place = {"WORLD_SIZE": size, "LOCAL_WORLD_SIZE": size, "RANK": 0, "LOCAL_RANK": 0}
    if not check_cuda_p2p_ib_support():  # What `accelerate launch` does for GeForce cards.
        place["NCCL_P2P_DISABLE"] = 1
    with ExitStack() as stack:
        stack.enter_context(patch_environment(**place, **_LOOPBACK))
        rendezvous = f"file://{stack.enter_context(tempfile.TemporaryDirectory())}/rendezvous"
        workers = [
            stack.enter_context(_started(rank, rendezvous, settings.device))
            for rank in range(1, size)
        ]
        if not all(worker.stdout and worker.stdout.readline() for worker in workers):
            raise AgentError("A second process could not start. The log above says why.")
        group = stack.enter_context(join_group(settings.device, rendezvous))
        stack.callback(group.shut_down, None)
        yield group


@contextmanager
def _started(rank: int, rendezvous: str, device: str | None) -> Iterator[subprocess.Popen[bytes]]:
    command = [sys.executable, "-m", __name__, rendezvous, device or ""]
    environment = {**os.environ, "RANK": str(rank), "LOCAL_RANK": str(rank)}
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE) as worker:
        try:
            yield worker
        finally:
            worker.kill()


def main(rendezvous: str, device_name: str | None) -> None:
    print("ready", flush=True)
    os.dup2(2, 1)  # Nobody reads the pipe from here on.
    try:
        with join_group(device_name, rendezvous) as group:
            run_worker(group, device_name)
    except AgentError as error:
        sys.exit(f"Process {os.environ['RANK']}: {error}")


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2] or None)
