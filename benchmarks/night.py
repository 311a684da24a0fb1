"""A whole night with the default recipe, on random weights: python -m benchmarks.night 3b."""

import json
import os
import subprocess
import sys
import tempfile
import time
from itertools import pairwise
from pathlib import Path

from agent.runs.events import read_events
from agent.runs.folders import list_runs
from benchmarks.inputs import ROOT, WIKI

GIB = 2**30


def hldp(folder, *arguments, cap=22):
    program = [sys.executable, "-m", "benchmarks.capped", str(cap * GIB)]
    config = ["--config", str(folder / "config.json")]
    no_compiler = os.environ | {"CC": "false", "CXX": "false"}
    return subprocess.Popen([*program, *map(str, arguments), *config], cwd=ROOT, env=no_compiler)


def night(model, folder, **training):
    """Lessons, the writer, replay, training and the exam. Gives the last event of each type."""
    config = {"training": {"model_name": str(model), **training}}
    (folder / "config.json").write_text(json.dumps(config))
    hldp(folder, "train", WIKI).wait()
    (run,) = list_runs(folder / "output")
    events = read_events(run.events)
    last = {event["type"]: event for event in events}
    notes = [event["message"] for event in events if event["type"] == "note"]
    stages = [event for event in events if event["type"] in ("stage", "finished")]
    print(*(f"{a['stage']} {b['ts'] - a['ts']:.0f} s" for a, b in pairwise(stages)), sep=", ")
    print(*notes, last.get("plan"), last.get("step"), last.get("trained"), sep="\n", flush=True)
    # Random weights may well fail the exam.
    assert last["finished"]["status"] in ("promoted", "rejected"), last["finished"]
    assert not [note for note in notes if "writer" in note or "fast path" in note], notes
    assert set(last["trained"]["tokens"]) == {"native", "lessons", "replay"}
    assert hldp(folder, "use", run.id).wait() == 0
    return last


def export(folder):
    started = time.time()
    assert hldp(folder, "export", "--format", "merged", "--to", folder / "merged").wait() == 0
    print(f"export {time.time() - started:.0f} s")


if __name__ == "__main__":
    from benchmarks.inputs import scratch_model

    # A large corpus gets steps of 4,096 tokens. This one is small.
    sizes = {"3b": {"gradient_accumulation": 2, "max_steps": 60}, "tiny": {"max_tokens": 200_000}}
    with tempfile.TemporaryDirectory() as name:
        night(scratch_model(sys.argv[1]), Path(name), **sizes[sys.argv[1]])
        export(Path(name))
