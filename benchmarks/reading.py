"""Reading and tokenizing many pages (`train --dry-run`), searching them, and the quick commands."""

import argparse
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from agent.answer.search import open_search
from agent.config import make_config
from benchmarks.inputs import SMALL_MODEL, add_pages_option, words_of


def write_pages(folder, words, count, length):
    chance = random.Random(0)

    def run(size):
        start = chance.randrange(len(words) - size)
        return " ".join(words[start : start + size])

    for number in range(count):
        sections = (
            f"## {run(3)}\n\n{run(70)}\n\n- {run(15)}\n- {run(12)}" for _ in range(length // 100)
        )
        file = folder / str(number // 1000) / f"{number}.md"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(f"# Page {number}\n\n" + "\n\n".join(sections))


def timed(*args, cwd):
    """Seconds, peak GiB and output of one command."""
    started = time.perf_counter()
    command = [sys.executable, "-m", "agent", *args]
    with subprocess.Popen(command, cwd=cwd, stdout=subprocess.PIPE) as child:
        output = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
    assert status == 0
    return time.perf_counter() - started, usage.ru_maxrss / 2**20, output


def time_search(folder, words):
    config, chance = make_config({}, folder), random.Random(1)
    started = time.perf_counter()
    with open_search(config.corpus.dir, config) as search:
        print(f"  index built in {time.perf_counter() - started:.1f} s")
        (config.corpus.dir / "0/0.md").write_text("# Edited\n\nThe heron is called Bartholomew.")
        started = time.perf_counter()
        search.update()
        print(f"  updated after one edit in {time.perf_counter() - started:.1f} s")
        assert search.find("What is the heron called?", 8)[0].title == "Edited"
        seconds = []
        for start in chance.sample(range(len(words) - 9), 200):
            started = time.perf_counter()
            search.find(" ".join(words[start : start + 9]), 8)
            seconds.append(1000 * (time.perf_counter() - started))
    tail = statistics.quantiles(seconds, n=20)[-1]
    print(f"  search: median {statistics.median(seconds):.1f} ms, 95th percentile {tail:.1f} ms")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add_pages_option(parser)
    parser.add_argument("counts", type=int, nargs="*", default=[10_000, 100_000])
    parser.add_argument("--words", type=int, default=400, help="in each page")
    parser.add_argument("--search", action="store_true", help="time search, not the dry run")
    args = parser.parse_args()
    words = words_of(args.pages)
    for count in args.counts:
        with tempfile.TemporaryDirectory() as name:
            write_pages(Path(name, "corpus"), words, count, args.words)
            print(f"{count:,} pages of {args.words} words")
            if args.search:
                time_search(Path(name), words)
                continue
            options = "--dry-run", "--json", f"--set=training.model_name={SMALL_MODEL}"
            seconds, peak, output = timed("train", "corpus", *options, cwd=name)
            tokens = json.loads(output)["corpus_tokens"]
            print(f"  {tokens:,} tokens in {seconds:.1f} s, peak {peak:.2f} GiB")
            for command in ("--help", "status"):
                print(f"  {command}: {timed(command, cwd=name)[0]:.2f} s", flush=True)


if __name__ == "__main__":
    main()
