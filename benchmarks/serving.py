"""Ten people asking at once: alone, and during a run; and from an edit to a changed answer.

python -m benchmarks.serving [--seconds 300] [--answer KEY=JSON ...]

It prints one line of JSON for each part. Models that are not cached are downloaded first.
"""

import json
import os
import random
import shutil
import statistics
import tempfile
import time
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import openai
import psutil

from agent.runs.events import read_events
from agent.runs.folders import list_runs
from tests.daemon.harness import Server, configure, wait_for
from tests.notion_standin import StandIn
from tests.project import KEYWORDS_ONLY

DATA = Path(__file__).parent / "answers"
PEOPLE, EDITS, TOKEN = 10, 5, "benchmark"


def asking(server: Server, seconds: float, pause: float = 0) -> dict:
    """Each person asks again `pause` seconds after an answer, on average."""
    rows = map(json.loads, (DATA / "tune.jsonl").read_text("utf-8").splitlines())
    questions = [row["question"] for row in rows if row["corpus"] == "harbor"]
    end = time.monotonic() + seconds

    def person(seed: int) -> list[float | None]:
        rng, waits = random.Random(seed), []
        http = openai.DefaultHttpxClient(trust_env=False)
        options = {"api_key": TOKEN, "max_retries": 0, "http_client": http}
        with openai.OpenAI(base_url=f"{server.url}/v1", **options) as client:
            while (start := time.monotonic() + rng.uniform(0, 2 * pause)) < end:
                time.sleep(max(0, start - time.monotonic()))
                messages = [{"role": "user", "content": rng.choice(questions)}]
                try:
                    reply = client.chat.completions.create(model="any", messages=messages)
                    waits.append(reply.choices[0].message.content and time.monotonic() - start)
                except openai.OpenAIError:
                    waits.append(None)
        time.sleep(max(0, end - time.monotonic()))
        return waits

    with ThreadPoolExecutor(PEOPLE) as pool:
        waits = [wait for each in pool.map(person, range(PEOPLE)) for wait in each]
    answered = sorted(filter(None, waits))
    return {
        "answers": len(answered),
        "failures": len(waits) - len(answered),
        "median_seconds": statistics.median(answered) if answered else None,
        "p95_seconds": answered[int(0.95 * len(answered))] if answered else None,
    }


def training_speed(server: Server, since: float) -> float:
    """Tokens a second, from the last step before `since` to the next one that ends."""
    now = time.time()
    server.until(lambda status: status["run"]["updated_at"] > now or status["state"] != "running")
    steps = [e for e in read_events(list_runs(server.output)[-1].events) if e["type"] == "step"]
    first, last = [step for step in steps if step["ts"] <= since][-1], steps[-1]
    return (last["tokens"] - first["tokens"]) / (last["ts"] - first["ts"])


def during_a_run(server: Server, seconds: float, pauses: list[float]) -> Iterator[dict]:
    server.press("run")
    server.child("training")
    server.until(lambda status: (status["step"] or 0) >= 3)

    def undisturbed() -> float:
        start = time.time()
        time.sleep(seconds / 5)
        return training_speed(server, start)

    before = undisturbed()
    for pause in pauses:
        start = time.time()
        figures = asking(server, seconds, pause)
        speed, after = training_speed(server, start), undisturbed()
        usual, before = (before + after) / 2, after
        speeds = {"tokens_per_second": speed, "undisturbed": usual, "slowdown": 1 - speed / usual}
        yield {"part": "during a run", "pause_seconds": pause, **figures, **speeds}
    server.press("pause")
    server.until(lambda status: not status["daemon"]["working"])


def edits(server: Server, notion: StandIn, page: str) -> dict:
    """With checks back to back. A user also waits for the next one: `sync_minutes` at most."""
    configure(server.folder, schedule={"sync_minutes": 0.001})
    question, waits = {"question": "Which locker holds the spare projector?"}, []
    for locker in range(700, 700 + EDITS):
        notion.edit(page, f"The spare projector is kept in locker {locker}.")
        start = time.monotonic()
        while str(locker) not in server.http.post("/api/ask", json=question).json()["answer"]:
            assert time.monotonic() < start + 600, "the edit never reached an answer"
            time.sleep(0.5)
        waits.append(time.monotonic() - start)
    return {"median_seconds": statistics.median(waits), "worst_seconds": max(waits)}


def measure(folder: Path, notion: StandIn, args: Namespace) -> Iterator[dict]:
    shutil.copytree(DATA / "pages" / "harbor", folder / "corpus")
    page = notion.add_page("Spare projector", "The spare projector is kept in locker 1.")
    configure(
        folder,
        notion=notion.config,
        answer=dict.fromkeys(KEYWORDS_ONLY)  # The defaults, which the tests turn off.
        | {key: json.loads(value) for key, value in (a.split("=", 1) for a in args.answer)},
        training={"model_name": args.model, "max_steps": 1_000_000, "max_seq_length": 512},
        study={"enabled": False},
        schedule={"sync_minutes": 0},
    )
    start = time.monotonic()
    server = Server(
        folder,
        limits={"TICK_SECONDS": 1},
        OMP_NUM_THREADS=os.environ.get("OMP_NUM_THREADS", str(psutil.cpu_count())),
        HF_HUB_OFFLINE=os.environ.get("HF_HUB_OFFLINE", "0"),
        ASK_TOKEN=TOKEN,
        NOTION_TOKEN=notion.token,
    )
    try:
        wait_for(lambda: not server.http.get("/api/ask").json()["notices"], 1800)
        yield {"part": "start", "seconds": time.monotonic() - start}
        yield {"part": "alone", **asking(server, args.seconds)}
        yield from during_a_run(server, args.seconds, args.pauses)
        yield {"part": "edit", **edits(server, notion, page)}
    finally:
        server.kill()


def main() -> None:
    parser = ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--seconds", type=float, default=300, help="of each spell of asking")
    parser.add_argument("--pauses", type=float, nargs="+", default=[0], help="during the run")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M", help="to train")
    parser.add_argument("--answer", action="append", default=[], metavar="KEY=JSON")
    args = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as folder,
        StandIn(latency=0.2) as notion,
        closing(measure(Path(folder), notion, args)) as parts,
    ):
        for part in parts:
            rounded = {k: round(v, 3) if isinstance(v, float) else v for k, v in part.items()}
            print(json.dumps(rounded), flush=True)


if __name__ == "__main__":
    main()
