"""Child processes that start at once: each is forked from a server that has done the imports."""

import multiprocessing
import os
import runpy
import sys
import tempfile
from functools import partial
from importlib import import_module
from pathlib import Path

# Python or a library reads these as it loads, which in a forked child is already past.
READ_AT_START = ("PYTHON", "HF_", "CUDA_", "OMP_", "XDG_", "LC_", "LANG", "TZ", "HOME", "TMPDIR")
# Importing bitsandbytes starts CUDA, which does not survive a fork.
HAS_GPU = Path("/dev/nvidiactl").exists()

_context = multiprocessing.get_context("spawn" if HAS_GPU else "forkserver")
multiprocessing.set_forkserver_preload(["tests.preload"])


def read_at_start(env):
    names = {name for name in env if name.startswith(READ_AT_START)} - {"HF_HUB_CACHE"}
    return {name: env[name] for name in names}


def run_module(name, *args):
    """What `python -m` does."""
    sys.argv[1:] = map(str, args)
    runpy.run_module(name, run_name="__main__", alter_sys=True)


run_agent = partial(run_module, "agent")


def _child(function, args, cwd, env, streams):
    for number, name in enumerate(("stdin", "stdout", "stderr")):
        with (streams / name).open("ab" if number else "rb") as file:
            os.dup2(file.fileno(), number)
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    if cache := env.get("HF_HUB_CACHE"):
        import_module("huggingface_hub.constants").HF_HUB_CACHE = cache
    with open(0, closefd=False) as sys.stdin:
        function(*args)


class Forked:
    """`function(*args)` in a process of its own, which is gone after the `with` block."""

    def __init__(self, function, *args, cwd, env, input=""):
        self._folder = tempfile.TemporaryDirectory()
        self._streams = Path(self._folder.name)
        for name, text in (("stdin", input), ("stdout", ""), ("stderr", "")):
            (self._streams / name).write_text(text)
        self._process = _context.Process(
            target=_child, args=(function, args, cwd, env, self._streams)
        )
        self._process.start()
        self.pid = self._process.pid

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.kill()
        self._folder.cleanup()

    def poll(self):
        return self._process.exitcode

    def wait(self, seconds=300):
        self._process.join(seconds)
        assert self.poll() is not None, f"the child did not end:\n{self.stdout}{self.stderr}"
        return self.poll()

    def kill(self):
        self._process.kill()
        self._process.join()

    @property
    def stdout(self):
        return (self._streams / "stdout").read_text()

    @property
    def stderr(self):
        return (self._streams / "stderr").read_text()
