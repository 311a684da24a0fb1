"""What the dashboard costs, and how good its ETA is. Each prints its figures as JSON.

python -m benchmarks.dashboard api
python -m benchmarks.dashboard pages [--pages 50000]
python -m benchmarks.dashboard eta CORPUS
python -m benchmarks.dashboard tabs CORPUS [--browser]
"""

import json
import os
import shutil
import statistics
import subprocess
import tempfile
import time
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from http.client import HTTPConnection
from itertools import pairwise
from pathlib import Path

import psutil

from agent.config import load_config
from agent.pipeline.page_changes import mark_read
from agent.runs.events import read_events
from agent.runs.folders import list_runs
from agent.runs.models import use_model
from agent.runs.record import RunRecord
from agent.runs.snapshot import settings_of
from tests.conftest import command, environment
from tests.daemon import records
from tests.daemon.harness import Server, configure, quick_training

TABS, POLL_SECONDS, PHASE_SECONDS = 10, 2, 4


@contextmanager
def daemon(folder: Path) -> Iterator[Server]:
    threads = os.environ.get("OMP_NUM_THREADS", str(psutil.cpu_count()))
    server = Server(folder, limits={"TICK_SECONDS": 1}, OMP_NUM_THREADS=threads)
    try:
        yield server
    finally:
        server.kill()


def timed(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return round((time.perf_counter() - start) * 1000, 2)


def api(folder: Path, args: Namespace) -> dict:
    """A year of runs and a live one of 100,000 steps, which grows before every request."""
    output = folder / "output"
    night = [*records.training(400), records.exam(150, 140), records.finished("promoted")]
    for days in range(364, 0, -1):
        run = records.write_run(output, night, days, adapter=days <= 5)
    use_model(output, run.id)
    live = records.write_run(output, records.training(100_000, 200_000))

    with daemon(folder) as server:
        figures = {"empty_rss_mb": server.process.memory_info().rss / 1e6}
        figures["first_ms"], times = timed(server.status), []
        for step in records.steps(1000, 200_000, first=100_001):
            records.append(live, [step])
            times.append(timed(server.status))
            time.sleep(0.02)
        assert server.status()["step"] == 101_000
        return figures | {
            "p50_ms": statistics.median(times),
            "p95_ms": statistics.quantiles(times, n=20)[-1],
            "max_ms": max(times),
            "reply_bytes": len(server.http.get("/api/status").content),
            "history_first_ms": timed(server.history),
            "history_ms": timed(server.history),
            "rss_mb": server.process.memory_info().rss / 1e6,
            "status_command_ms": status_command_ms(folder),
        }


def status_command_ms(folder: Path) -> float:
    def run() -> None:
        subprocess.check_output(command("status", "--json"), cwd=folder, env=environment())

    return statistics.median(timed(run) for _ in range(3))


def pages(folder: Path, args: Namespace) -> dict:
    """An idle daemon whose model lacks one page of a large mirror, asked 20 times a second."""
    names = {
        f"{n:032x}": f"notion/Team {n // 100}/Page {n} {n:032x}.hldp" for n in range(args.pages)
    }
    for name in names.values():
        (folder / "corpus" / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / "corpus" / name).write_text(f"This is {name}.")
    configure(folder)
    config = load_config(folder / "config.json")
    run = records.write_run(folder / "output", [records.finished("promoted")], 1, adapter=True)
    fixed = {"revision": "", "fingerprint": "", "promote": True, "seconds": 1}
    run.store("run", RunRecord(corpus="corpus", settings=settings_of(config), **fixed).model_dump())
    run.store("manifest", {"pages": dict.fromkeys([*names][1:], "0" * 64)})
    mark_read(run, time.time() + 60, config)
    use_model(run.output, run.id)
    with daemon(folder) as server:
        first = timed(lambda: server.until(lambda status: status["model"]["waiting"]))
        assert server.status()["model"]["waiting"] == {"added": 1, "changed": 0, "removed": 0}
        times = [timed(server.status) for _ in range(400) if not time.sleep(0.05)]
        return {
            "first_comparison_ms": first,
            "p50_ms": statistics.median(times),
            "p95_ms": statistics.quantiles(times, n=20)[-1],
            "max_ms": max(times),
            "rss_mb": server.process.memory_info().rss / 1e6,
            "status_command_ms": status_command_ms(folder),
        }


@contextmanager
def training(folder: Path, args: Namespace, steps: int) -> Iterator[Server]:
    sections = quick_training(args.model, max_steps=steps, max_seq_length=128, lora_r=16)
    configure(folder, corpus={"dir": args.corpus.absolute()}, **sections)
    with daemon(folder) as server:
        server.press("run")
        status = server.until(lambda status: status["step"] or not status["daemon"]["until"])
        assert status["step"], status["problems"]
        yield server


def steps_of(server: Server) -> list[dict]:
    events = read_events(list_runs(server.output)[-1].events)
    return [event for event in events if event["type"] == "step"]


def speed(first: dict, last: dict) -> float:
    return (last["tokens"] - first["tokens"]) / (last["ts"] - first["ts"])


def eta(folder: Path, args: Namespace) -> dict:
    """Each step's ETA against the time that the remaining steps then took."""
    with training(folder, args, args.steps) as server:
        server.child("training").wait()
        steps = steps_of(server)
    end = steps[-1]["ts"]
    judged = steps[len(steps) // 10 - 1 : -1]
    errors = [abs(step["eta_seconds"] / (end - step["ts"]) - 1) for step in judged]
    marks = steps[:: len(steps) // 10]
    speeds = [speed(first, last) for first, last in pairwise(marks)]
    return {
        "fastest_tenth_over_slowest": max(speeds) / min(speeds),
        "steps": len(steps),
        "seconds": end - steps[0]["ts"],
        "median_error": statistics.median(errors),
        "worst_error": max(errors),
        "worst_before_last_tenth": max(errors[: -len(steps) // 10]),
        "share_within_10_percent": statistics.mean(error <= 0.1 for error in errors),
    }


@contextmanager
def remote_tabs(server: Server) -> Iterator[Callable[[float], None]]:
    """The requests of ten visible tabs, whose browsers are on other machines."""
    links = [HTTPConnection(server.url.removeprefix("http://")) for _ in range(TABS)]

    def look(seconds: float) -> None:
        start, gap = time.time(), POLL_SECONDS / TABS
        for turn in range(round(seconds / gap)):
            links[turn % TABS].request("GET", "/api/status")
            links[turn % TABS].getresponse().read()
            time.sleep(max(0, start + (turn + 1) * gap - time.time()))

    yield look


@contextmanager
def local_tabs(server: Server) -> Iterator[Callable[[float], None]]:
    """Chromium on the cores that train: one tab in front, nine behind. Frozen between looks."""
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for number in range(TABS):
            page = browser.new_page()
            if number:  # Without a window, every tab believes itself in front.
                page.add_init_script("Object.defineProperty(document, 'hidden', {value: true})")
            page.goto(server.url)
        page.wait_for_timeout(5000)

        def tell_all(action: Callable[[psutil.Process], None]) -> None:
            for process in browser_processes():
                with suppress(psutil.NoSuchProcess):
                    action(process)

        def look(seconds: float) -> None:
            tell_all(psutil.Process.resume)
            time.sleep(seconds)
            tell_all(psutil.Process.suspend)

        tell_all(psutil.Process.suspend)
        try:
            yield look
        finally:
            tell_all(psutil.Process.resume)


def browser_processes() -> list[psutil.Process]:
    return [each for each in psutil.Process().children(recursive=True) if "chrom" in each.name()]


def cpu_seconds(server: Server) -> float:
    """Of the daemon and any browser. Unlike speed, this hardly depends on what else is running."""
    return sum(sum(each.cpu_times()[:2]) for each in [server.process, *browser_processes()])


def tabs(folder: Path, args: Namespace) -> dict:
    """One run, watched and unwatched in turn, so that the machine's drift cancels."""
    viewers = local_tabs if args.browser else remote_tabs
    with training(folder, args, 1_000_000) as server, viewers(server) as look:
        marks, used = [time.time()], [cpu_seconds(server)]
        for _ in range(args.rounds):
            for phase in (look, time.sleep):
                phase(PHASE_SECONDS)
                marks.append(time.time())
                used.append(cpu_seconds(server))
        steps = steps_of(server)

    phases = [[s for s in steps if start <= s["ts"] <= end] for start, end in pairwise(marks)]
    speeds = [speed(phase[0], phase[-1]) for phase in phases]
    cores = [(after - before) / PHASE_SECONDS for before, after in pairwise(used)]
    slowdowns = [1 - seen / unseen for seen, unseen in zip(speeds[::2], speeds[1::2], strict=True)]
    return {
        "tokens_per_second": statistics.mean(speeds[1::2]),
        "slowdown": statistics.mean(slowdowns),
        "standard_error": statistics.stdev(slowdowns) / len(slowdowns) ** 0.5,
        "cores_watched": statistics.mean(cores[::2]),
        "cores_unwatched": statistics.mean(cores[1::2]),
    }


def main() -> None:
    parser = ArgumentParser(description=__doc__.partition("\n")[0])
    commands = parser.add_subparsers(required=True)
    parsers = {each: commands.add_parser(each.__name__) for each in (api, pages, eta, tabs)}
    for measure, subparser in parsers.items():
        subparser.set_defaults(measure=measure)
        if measure in (eta, tabs):
            subparser.add_argument("corpus", type=Path)
            subparser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M", help="cached")
    parsers[pages].add_argument("--pages", type=int, default=50_000)
    parsers[eta].add_argument("--steps", type=int, default=250)
    parsers[tabs].add_argument("--rounds", type=int, default=12)
    parsers[tabs].add_argument("--browser", action="store_true")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        figures = args.measure(Path(folder), args)
    print(json.dumps({name: round(value, 4) for name, value in figures.items()}))


if __name__ == "__main__":
    main()
