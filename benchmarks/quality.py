"""Train on a folder, then score the model on questions that it never saw."""

import argparse
import json
import subprocess
import sys
from collections import Counter
from pathlib import Path

from agent.runs.events import read_events
from agent.runs.folders import list_runs
from benchmarks.inputs import SMALL_MODEL

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("pages", type=Path)
parser.add_argument("questions", type=Path, help="JSON Lines; a `kind` field breaks the score down")
parser.add_argument("settings", nargs="*", metavar="SECTION.KEY=VALUE")
parser.add_argument("--output", type=Path, required=True, help="reuse it to reuse its caches")
args = parser.parse_args()
settings = [f"training.model_name={SMALL_MODEL}", f"training.output_dir={args.output.resolve()}"]
options = [f"--set={setting}" for setting in settings + args.settings]


def agent(*words):
    command = [sys.executable, "-m", "agent", *map(str, words), "--json", *options]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


status = agent("train", args.pages, "--promote")["status"]
run = list_runs(args.output)[-1]
if status != "promoted":  # A variant may lose to the model before it, and is scored all the same.
    subprocess.run([sys.executable, "-m", "agent", "use", run.id, *options], check=True)
score = agent("eval", args.questions)
kinds = [json.loads(line).get("kind", "all") for line in args.questions.read_text().splitlines()]
right = Counter(kind for kind, row in zip(kinds, score["results"], strict=True) if row["correct"])
print(f"{status.capitalize()}. {score['correct']}/{score['total']} right:", end=" ")
print(", ".join(f"{kind} {right[kind]}/{count}" for kind, count in Counter(kinds).items()))
events = read_events(run.events)
if starts := [event["ts"] for event in events if event.get("stage") == "exam"]:
    took = (events[-1]["ts"] - starts[0]) / (events[-1]["ts"] - events[0]["ts"])
    print(f"The run took {events[-1]['ts'] - events[0]['ts']:.0f} s, {took:.1%} of it the exam.")
