"""Runs of `agent.train` that the system kills. Each is the whole work of a forked child."""

import os
import resource
import signal
import sys
from itertools import count

import agent


def die_in_a_save(after_step, size):
    """From this step on, the kernel kills the process when a file reaches `size` bytes."""

    def limit(step, *_):
        if step == after_step:
            signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))

    agent.train("corpus", None, limit)


def die_after_the_verdict(changes):
    """Once the verdict is on disk, let this many changes to the output through."""
    done, decided = count(), False

    def watch(event, args):
        nonlocal decided
        appends = event == "open" and args[2] & os.O_APPEND
        changing = appends or event in ("os.rename", "os.symlink", "shutil.rmtree")
        if decided and changing and next(done) == changes:
            os.kill(os.getpid(), signal.SIGKILL)
        if event == "os.rename" and str(args[1]).endswith("verdict.json"):
            decided = True

    sys.addaudithook(watch)
    agent.train("corpus")
