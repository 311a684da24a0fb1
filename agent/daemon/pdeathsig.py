"""`python -m agent.daemon.pdeathsig PARENT COMMAND...` becomes COMMAND, and dies with PARENT."""

import ctypes
import os
import signal
import sys
from types import ModuleType

_PR_SET_PDEATHSIG = 1


def child_command(module: ModuleType, *arguments: str) -> list[str]:
    """The command for `python -m module`, tied to this process."""
    wrapper = [sys.executable, "-m", __name__, str(os.getpid())]
    return [*wrapper, sys.executable, "-m", module.__name__, *arguments]


def main(parent: int, command: list[str]) -> None:
    # SIGKILL, because a hung run would ignore SIGTERM, and nobody would be left to insist.
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    signal.pthread_sigmask(signal.SIG_SETMASK, [])  # The daemon's threads block the stop signals.
    if os.getppid() == parent:
        os.execv(command[0], command)


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2:])
