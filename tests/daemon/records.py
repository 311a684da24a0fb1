"""Output folders written by hand, for states that a real run reaches slowly or rarely."""

import json
import math
import os
import random
import socket
import time
from datetime import UTC, datetime

import numpy as np
from safetensors.numpy import save_file

from agent.runs.folders import Run

DAY = 86400


def steps(count, total=None, first=1, seed=0):
    total, noise = total or count, random.Random(seed)
    return [
        {
            "type": "step",
            "step": step,
            "total_steps": total,
            "loss": 0.6 + 2.4 * math.exp(-5 * step / total) + noise.gauss(0, 0.12),
            "learning_rate": 1e-3 * (1 - step / total),
            "tokens": step * 2048,
            "tokens_per_second": 2048.0,
            "elapsed_seconds": float(step),
            "eta_seconds": float(total - step),
        }
        for step in range(first, first + count)
    ]


def exam(correct, before=None, title="On-call"):
    def score(right, loss):
        return {"generated": {"correct": right, "total": 200}, "own": None, "general_loss": loss}

    scores = {"new": score(correct, 3.41), "base": score(6, 3.25)}
    if before is not None:
        scores["current"] = score(before, 3.44)
    worst = [{"identity": "a", "title": title, "correct": 1, "total": 9}]
    passed = correct >= (before or 0) - 10
    reason = "It knows the pages." if passed else "It knows less than the current model."
    return {
        "type": "exam",
        "passed": passed,
        "reason": reason,
        "scores": scores,
        "worst_pages": worst,
    }


def finished(status, message="", **fields):
    return {"type": "finished", "status": status, "message": message, **fields}


def stage(name):
    return {"type": "stage", "stage": name}


def training(count, total=None, seed=0):
    shares = {"native": 0.2, "lessons": 0.65, "replay": 0.15}
    return [
        {"type": "corpus", "pages": 120 + seed, "added": 3, "changed": 5, "removed": 1},
        {"type": "plan", "total_steps": total or count, "device": "cpu", "shares": shares},
        stage("training"),
        *steps(count, total, seed=seed),
    ]


def append(run, events, ts=None):
    with run.events.open("a") as log:
        log.writelines(json.dumps({"ts": ts or time.time(), **each}) + "\n" for each in events)


def write_run(output, events, days_ago=0, adapter=False, **started):
    """A run of this very process, so that it counts as alive until it is old or finished."""
    began = time.time() - days_ago * DAY
    run = Run(output / "runs" / datetime.fromtimestamp(began, UTC).strftime("%Y%m%d-%H%M%S"))
    run.folder.mkdir(parents=True)
    who = {"pid": os.getpid(), "host": socket.gethostname(), "model_name": "Qwen/Qwen2.5-3B"}
    append(run, [{"type": "started", "version": 1, "resumed": False, **who, **started}], began)
    append(run, events, began + (2400 if days_ago >= 1 else 0))
    if days_ago:
        os.utime(run.events, (began, began))
    if adapter:
        run.adapter.mkdir()
        save_file({"weights": np.array([began])}, run.adapter / "adapter_model.safetensors")
        for name in ("adapter_config.json", "tokenizer.json"):
            (run.adapter / name).write_text("{}")
    return run
