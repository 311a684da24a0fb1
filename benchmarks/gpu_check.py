"""All that needs a GPU, in one command and with no network: `make gpu-check`."""

import os
import subprocess
import sys
import time
import traceback

import numpy as np
import torch

from agent.model.adapter import attach_adapter
from agent.model.base import load_base, pick_device
from agent.model.tokenizer import Tokenizer
from agent.training.documents import Document
from agent.training.engine import Engine
from agent.training.memory import MemoryPlan
from benchmarks import train
from benchmarks.inputs import ROOT, scratch_model
from benchmarks.parity import parity


def tests():
    """Gradients against stock PEFT, the stored adapter, and kill and resume, all on the GPU."""
    files = ["tests/training/test_step.py", "tests/pipeline/test_resume.py", "-k", "not promotion"]
    subprocess.run([sys.executable, "-m", "pytest", "-q", *files], cwd=ROOT, check=True)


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


def capped(cap, peers):
    options = ["--inputs", "long", "--steps", "6", "--cap", str(cap), "--peers", *peers]
    (ours,) = train.benchmark(train.parse_arguments(options))
    assert not ours["fell_back"]
    assert ours["memory"] <= cap


def under_22_gib():
    """Qwen2.5-3B's shape beside the peers that `make bench` has installed."""
    peers = [peer for peer in ("trl", "unsloth") if train.python_of(peer).exists()]
    print("Peers:", ", ".join(peers) or "none is installed")
    capped(22, peers)


def under_8_gib():
    """The same model, by checkpointing."""
    capped(8, [])


def main():
    if not torch.cuda.is_available():
        sys.exit("This check needs a CUDA GPU, and torch sees none.")
    os.environ["HF_HUB_OFFLINE"] = "1"
    print(torch.cuda.get_device_name(), "with torch", torch.__version__)
    failed = []
    for check in (tests, loss_curve, no_host_synchronization, under_22_gib, under_8_gib):
        print(f"\n== {check.__doc__}", flush=True)
        started = time.time()
        try:
            check()
        except Exception:
            traceback.print_exc()
            failed.append(check.__name__)
        print(f"({time.time() - started:.0f} s)")
    sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main()
