"""All that needs a GPU, with no network: `make gpu-check`, or with ARGS="NAME …" a part of it."""

import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import torch

from agent.model.adapter import attach_adapter
from agent.model.base import load_base, pick_device, release_memory
from agent.model.tokenizer import Tokenizer
from agent.training.documents import Document
from agent.training.engine import Engine
from agent.training.memory import MemoryPlan
from benchmarks import night, train
from benchmarks.inputs import ROOT, scratch_model
from benchmarks.parity import parity

TESTS = ["tests/training/test_step.py", "tests/pipeline/test_resume.py"]
TESTS += ["tests/pipeline/test_export.py", "tests/answer/test_writing.py"]
TESTS += ["tests/answer/test_models.py"]


def tests():
    """Gradients against stock PEFT, kill and resume, the export and answers, all on the GPU."""
    options = ["-q", "-n", "6", "--tb=short", "-k", "not promotion"]
    subprocess.run([sys.executable, "-m", "pytest", *options, *TESTS], check=True)


def loss_curve():
    """100 steps within 1% of stock PEFT."""
    assert parity(ROOT / "corpus/sample", scratch_model("tiny"), 100, 256) < 0.01


def no_host_synchronization():
    """No pass makes the host wait. It looks once they are all done, at the loss."""
    folder = scratch_model("tiny")
    model = attach_adapter(load_base(folder, pick_device(None), True), Tokenizer(folder), 8, 8)
    engine = Engine(model, MemoryPlan(256, checkpointed=1), False, print)
    documents = [Document(np.arange(size, dtype=np.int32)) for size in (200, 90, 31)]
    documents.append(Document(np.arange(9, dtype=np.int32), soft_targets=np.ones((8, 4), np.int32)))
    engine.step(documents, 1e-3)
    torch.cuda.set_sync_debug_mode("error")
    try:
        loss = engine.backward(documents)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert loss.isfinite()


def capped(cap, *options):
    for ours in train.benchmark(train.parse_arguments(["--cap", str(cap), *options])):
        assert not ours["fell_back"]
        assert ours["memory"] <= cap


def under_8_gib():
    """Qwen2.5-3B's shape on a small card, by checkpointing."""
    capped(8, "--inputs", "long", "--steps", "3", "--peers")


def export_3b():
    """The merged export of that shape."""
    with tempfile.TemporaryDirectory() as folder:
        night.train(scratch_model("3b"), Path(folder), night.PAGES_ALONE)
        night.export(Path(folder))


def answering():
    """That shape answers with its chat model and from memory. A run does not stop `ask`."""
    with tempfile.TemporaryDirectory() as name, ThreadPoolExecutor() as pool:
        folder = Path(name)
        night.train(scratch_model("3b"), folder, night.PAGES_ALONE)
        list(pool.map(lambda options: night.ask(folder, *options), [[], ["--closed-book"]]))
        night.ask_during_a_run(folder)


def night_tiny():
    """A night of a tiny model, with the default recipe, and its export."""
    with tempfile.TemporaryDirectory() as folder:
        night.whole(scratch_model("tiny"), Path(folder), max_tokens=200_000)
        night.export(Path(folder))


def night_3b():
    """A night of Qwen2.5-3B's shape within 22 GiB, in the steps that a large corpus gets."""
    with tempfile.TemporaryDirectory() as folder:
        night.whole(scratch_model("3b"), Path(folder), gradient_accumulation=2, max_steps=60)


def speed():
    """That shape within 22 GiB, beside the peers that `make bench` has installed."""
    peers = [peer for peer in ("trl", "unsloth") if train.python_of(peer).exists()]
    print("Peers:", ", ".join(peers) or "none is installed")
    capped(22, "--inputs", "lessons", "long", "--peers", *peers)


UNTIMED = [
    export_3b,
    answering,
    tests,
    under_8_gib,
    night_tiny,
    loss_curve,
    no_host_synchronization,
]
TIMED = [night_3b, speed]


def passes(check):
    """In a process of its own, so that it leaves no memory taken."""
    started, code = time.time(), f"from benchmarks.gpu_check import *; {check.__name__}()"
    output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    done = subprocess.run([sys.executable, "-uc", code], cwd=ROOT, **output)
    verdict = f"{'FAILED' if done.returncode else 'Passed'} in {time.time() - started:.0f} s"
    print(f"\n== {check.__name__}: {check.__doc__}\n{done.stdout}{verdict}", flush=True)
    return not done.returncode


def main(names):
    if not torch.cuda.is_available():
        sys.exit("This check needs a CUDA GPU, and torch sees none.")
    if unknown := set(names) - {check.__name__ for check in UNTIMED + TIMED}:
        sys.exit(f"There is no check named {', '.join(unknown)}.")
    os.environ["HF_HUB_OFFLINE"] = "1"
    print(torch.cuda.get_device_name(), "with torch", torch.__version__, flush=True)
    for size in ("tiny", "3b"):
        scratch_model(size)
    release_memory()
    failed = []
    side_by_side = max(1, torch.cuda.mem_get_info()[0] // (11 * 2**30))
    for checks, workers in ((UNTIMED, side_by_side), (TIMED, 1)):
        chosen = [check for check in checks if not names or check.__name__ in names]
        with ThreadPoolExecutor(workers) as pool:
            results = zip(chosen, pool.map(passes, chosen), strict=True)
            failed += [check.__name__ for check, passed in results if not passed]
    sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main(sys.argv[1:])
