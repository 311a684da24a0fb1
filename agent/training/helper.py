"""A process that is not the first: it follows orders, and needs neither pages nor a shared disk."""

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
from agent.model.tokenizer import Encoder
from agent.training.assembly import assemble
from agent.training.crew import Crew, joined

logger = logging.getLogger(__name__)
# Pages are private, so the processes of one machine talk on loopback.
_LOOPBACK = {"GLOO_SOCKET_IFNAME": "lo", "NCCL_SOCKET_IFNAME": "lo", "NCCL_IB_DISABLE": "1"}


def assist(crew: Crew, device_name: str | None) -> Any:
    """Work until the leader is done. Gives the leader's result."""
    # The leader hears these too, and needs its helpers until it has saved.
    before = {n: signal.signal(n, signal.SIG_IGN) for n in (signal.SIGINT, signal.SIGTERM)}
    try:
        return _follow(crew, device_name)
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _follow(crew: Crew, device_name: str | None) -> Any:
    engine = None
    while True:
        match crew.next_order():
            case "dismiss", result:
                return result
            case "assemble", brief:
                folder = locate(brief.settings.model_name, brief.revision)
                device = pick_device(device_name, int(os.environ["LOCAL_RANK"]))
                model = load_base(folder, device, brief.settings.use_4bit)
                engine = assemble(model, Encoder(folder), brief, crew, logger.warning)
            case method, *arguments:
                getattr(engine, method)(*arguments)


@contextmanager
def own_crew(settings: TrainingConfig) -> Iterator[Crew]:
    """Start the helpers that the config asks for, on this machine, and end them afterwards."""
    size = settings.processes or 1
    if size == 1 and not settings.deepspeed:
        yield Crew()
        return
    pick_device(settings.device, size - 1)
    place = {"WORLD_SIZE": size, "LOCAL_WORLD_SIZE": size, "RANK": 0, "LOCAL_RANK": 0}
    if not check_cuda_p2p_ib_support():  # What `accelerate launch` does for GeForce cards.
        place["NCCL_P2P_DISABLE"] = 1
    with ExitStack() as stack:
        stack.enter_context(patch_environment(**place, **_LOOPBACK))
        meeting = f"file://{stack.enter_context(tempfile.TemporaryDirectory())}/meeting"
        helpers = [
            stack.enter_context(_started(rank, meeting, settings.device)) for rank in range(1, size)
        ]
        if not all(helper.stdout and helper.stdout.readline() for helper in helpers):
            raise AgentError("A second process could not start. The log above says why.")
        crew = stack.enter_context(joined(settings.device, meeting))
        stack.callback(crew.dismiss, None)
        yield crew


@contextmanager
def _started(rank: int, meeting: str, device: str | None) -> Iterator[subprocess.Popen[bytes]]:
    command = [sys.executable, "-m", "agent.training.helper", meeting, device or ""]
    environment = {**os.environ, "RANK": str(rank), "LOCAL_RANK": str(rank)}
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE) as helper:
        try:
            yield helper
        finally:
            helper.kill()


def main(meeting: str, device_name: str | None) -> None:
    print("ready", flush=True)
    os.dup2(2, 1)  # Nobody reads the pipe from here on.
    try:
        with joined(device_name, meeting) as crew:
            assist(crew, device_name)
    except AgentError as error:
        sys.exit(f"Process {os.environ['RANK']}: {error}")


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2] or None)
