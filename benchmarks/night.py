"""A night through the command line, within a 24 GB card's memory and with no C compiler."""

import json
import os
import subprocess
import sys
import time
from itertools import pairwise

from agent.runs.events import read_events
from agent.runs.folders import list_runs
from benchmarks.inputs import ROOT, WIKI

CAP = 22 * 2**30
"""What a 3090 has left beside a desktop."""
PAGES_ALONE = {
    "training": {"max_steps": 2},
    "study": {"enabled": False},
    "exam": {"enabled": False},
}
KEYWORDS_ONLY = dict.fromkeys(("embedding_model", "reranker_model", "reader_model"), False)
QUESTION = "What do I do about a lost device?"


def hldp(folder, *arguments):
    program = [sys.executable, "-m", "benchmarks.capped", str(CAP)]
    config = ["--config", str(folder / "config.json")]
    no_compiler = os.environ | {"CC": "false", "CXX": "false"}
    return subprocess.Popen([*program, *map(str, arguments), *config], cwd=ROOT, env=no_compiler)


def train(model, folder, config):
    training = {"model_name": str(model), **config["training"]}
    config = config | {"training": training, "answer": KEYWORDS_ONLY}
    (folder / "config.json").write_text(json.dumps(config))
    hldp(folder, "train", WIKI).wait()
    return read_events(list_runs(folder / "output")[0].events)


def whole(model, folder, **training):
    """The default recipe: the writer, lessons, replay, training and the exam."""
    events = train(model, folder, {"training": training})
    last = {event["type"]: event for event in events}
    notes = [event["message"] for event in events if event["type"] == "note"]
    stages = [event for event in events if event["type"] in ("stage", "finished")]
    print(*(f"{a['stage']} {b['ts'] - a['ts']:.0f} s" for a, b in pairwise(stages)), sep=", ")
    print(last.get("plan"), last.get("step"), last.get("trained"), sep="\n", flush=True)
    # Random weights may well fail the exam.
    assert last["finished"]["status"] in ("promoted", "rejected"), last["finished"]
    assert not [note for note in notes if "writer" in note or "fast path" in note], notes
    assert set(last["trained"]["tokens"]) == {"native", "lessons", "replay"}


def ask(folder, *options):
    started = time.time()
    assert hldp(folder, "ask", QUESTION, "--json", *options).wait() == 0
    print(f"ask {' '.join(options)} {time.time() - started:.0f} s", flush=True)


def ask_during_a_run(folder):
    def events():
        runs = list_runs(folder / "output")[1:]
        return [event for run in runs for event in read_events(run.events)]

    with hldp(folder, "train", WIKI, "--set", "training.max_steps=100000") as run:
        try:
            while run.poll() is None and not any(event["type"] == "step" for event in events()):
                time.sleep(0.5)
            ask(folder)
            assert run.poll() is None
        finally:
            run.terminate()
    assert events()[-1]["status"] == "paused"
    assert not [event for event in events() if "Memory" in event.get("message", "")]


def export(folder):
    assert hldp(folder, "use", list_runs(folder / "output")[0].id).wait() == 0
    started = time.time()
    assert hldp(folder, "export", "--format", "merged", "--to", folder / "merged").wait() == 0
    print(f"export {time.time() - started:.0f} s")
