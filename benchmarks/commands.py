"""Times every command and dashboard endpoint, on corpora of several sizes and on one huge page."""

import argparse
import json
import os
import random
import subprocess
import tempfile
import time
from collections import defaultdict
from pathlib import Path

from benchmarks.inputs import ROOT, SMALL_MODEL, add_pages_option, words_of
from tests.conftest import command, environment
from tests.daemon.harness import Server, configure
from tests.notion_standin import StandIn
from tests.project import KEYWORDS_ONLY

HUGE = "20MB"
SYNCED_AT_MOST = 1000
"""Beyond this the stand-in is what is timed. `benchmarks.sync scale` takes it out."""


def make_pages(words, size):
    """Titles with their paragraphs: 400 words a page, or one page of 20 MB."""
    rng = random.Random(0)

    def run(length):
        start = rng.randrange(len(words) - length)
        return " ".join(words[start : start + length]) + f" It has {rng.randrange(10**6)} parts."

    if size == HUGE:
        return {"Page 0": [run(100) for _ in range(20 * 2**20 // len(run(1000)) * 10)]}
    return {f"Page {number}": [run(95) for _ in range(4)] for number in range(int(size))}


class Stopwatch:
    def __init__(self, folder, record):
        self.folder, self.record = folder, record

    def command(self, label, *args, codes=(0,), **env):
        started = time.perf_counter()
        child = subprocess.Popen(
            command(*args), cwd=self.folder, env=environment(**env), stdout=subprocess.DEVNULL
        )
        _, status, usage = os.wait4(child.pid, 0)
        assert os.waitstatus_to_exitcode(status) in codes, label
        self.record(label, time.perf_counter() - started, usage.ru_maxrss / 2**20)

    def request(self, server, path, body=None):
        """The first call starts a child process or fills a cache, so it is timed apart."""
        for label in (f"{path}, first", path) if body else (path,):
            started = time.perf_counter()
            reply = server.http.post(path, json=body) if body else server.http.get(path)
            assert reply.status_code == 200, reply.text
            self.record(label.replace(self.run, "ID"), time.perf_counter() - started)

    @property
    def run(self):
        return (self.folder / "output/current").readlink().parent.name


def time_sync(watch, pages):
    with StandIn() as notion:
        for title, paragraphs in pages.items():
            notion.add_page(title, *paragraphs)
        options = [f"--set=notion.{key}={value}" for key, value in notion.config.items()]
        options.append("--set=corpus.dir=synced")
        for label, *args in (("sync --dry-run", "--dry-run"), ("sync",), ("sync, no change",)):
            watch.command(label, "sync", *args, *options, NOTION_TOKEN=notion.token)


def time_commands(watch, pages):
    for number, (title, paragraphs) in enumerate(pages.items()):
        section = f"Section {10**6 + number // 1000:032x}"
        file = watch.folder / "export" / section / f"{title} {number + 1:032x}.md"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text("\n\n".join([f"# {title}", *paragraphs]))
    questions = ROOT / "corpus/sample/questions.jsonl"
    question = json.loads(questions.read_text().splitlines()[0])["question"]
    watch.command("import", "import", "export")
    watch.command("doctor", "doctor", codes=(0, 1))
    watch.command("train --dry-run", "train", "corpus", "--dry-run")
    watch.command("train, 2 steps", "train", "corpus")
    watch.command("run, no change", "run")
    watch.command("ask, first", "ask", question)
    watch.command("ask", "ask", question)
    watch.command("eval", "eval", questions)
    for name in ("status", "models"):
        watch.command(name, name)
    watch.command("use", "use", watch.run)
    watch.command("export", "export", "--to", "served")
    server = Server(watch.folder, OMP_NUM_THREADS=str(os.cpu_count()))
    try:
        for path in ("/", "/api/status", "/api/history", f"/api/runs/{watch.run}/curve"):
            watch.request(server, path)
        watch.request(server, "/api/pages", {"query": question})
        watch.request(server, "/api/page", {"identity": f"{1:032x}"})
        watch.request(server, "/api/ask", {"question": question})
    finally:
        server.kill()
    watch.command("forget", "forget", "Page 0", "--yes")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add_pages_option(parser)
    parser.add_argument("sizes", nargs="*", default=["10", "1000", "50000", HUGE])
    parser.add_argument("--keep", type=Path, help="work in this folder, and leave it")
    args = parser.parse_args()
    words, table = words_of(args.pages), defaultdict(dict)
    for size in args.sizes:

        def record(label, seconds, peak=None, size=size):
            table[label][size] = f"{seconds:.3g}"
            print(
                f"{size}: {label}: {seconds:.3f} s", f"{peak:.2f} GiB" if peak else "", flush=True
            )

        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(args.keep or scratch, size)
            folder.mkdir(parents=True)
            # Two steps teach nothing, so an exam would reject the model.
            training = {"model_name": SMALL_MODEL, "max_steps": 2}
            defaults = dict.fromkeys(KEYWORDS_ONLY)  # Which the tests turn off.
            configure(folder, training=training, exam={"enabled": False}, answer=defaults)
            watch, pages = Stopwatch(folder, record), make_pages(words, size)
            if len(pages) <= SYNCED_AT_MOST:
                time_sync(watch, pages)
            time_commands(watch, pages)
    print("\n| Seconds |", " | ".join(args.sizes), "|\n|---|" + "---|" * len(args.sizes))
    for label, row in table.items():
        print(f"| `{label}` |", " | ".join(row.get(size, "") for size in args.sizes), "|")


if __name__ == "__main__":
    main()
