"""Search on a large corpus: the time of a query, with its embedding, and the process's memory.

Embedding that many sections takes hours on a CPU, so their vectors are random ones.
The first call builds the index. Call it again to measure a process that has only searched.
"""

import argparse
import statistics
import time
from pathlib import Path

import numpy as np
import torch

from agent.answer.answerer import open_answerer
from agent.config import load_config
from agent.model.memory import peak_memory
from agent.search.vectors import VectorIndex
from benchmarks.asking import read_half
from benchmarks.commands import make_pages
from benchmarks.inputs import ROOT, add_pages_option, words_of


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add_pages_option(parser)
    parser.add_argument("size", nargs="?", default="50000")
    parser.add_argument("--work", type=Path, default=ROOT / "output/search")
    args = parser.parse_args()
    config = load_config(args.work / args.size / "config.json", missing_ok=True)
    if not config.corpus.dir.exists():
        for number, (title, texts) in enumerate(
            make_pages(words_of(args.pages), args.size).items()
        ):
            file = config.corpus.dir / f"Part {number // 1000}" / f"{title}.hldp"
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text("\n\n".join(texts))

    started = time.perf_counter()
    with open_answerer(config) as answerer:
        index = answerer.index
        print(
            f"{index.section_count():,} sections, opened in {time.perf_counter() - started:.1f} s"
        )
        width, random = len(answerer.models.embedder(["a"])[0]), np.random.default_rng(0)

        def stand_in(texts):
            return random.standard_normal((len(texts), width), np.float32)

        VectorIndex(index.db, config.answer.embedding_model, stand_in).fill(float("inf"))
        seconds = []
        for question in read_half("tune"):
            started = time.perf_counter()
            answerer.search(question["question"], 16)
            seconds.append(time.perf_counter() - started)
        median, p95 = statistics.median(seconds), statistics.quantiles(seconds[1:], n=20)[-1]
        print(f"First {seconds[0]:.2f} s; median {median * 1e3:.0f} ms, p95 {p95 * 1e3:.0f} ms")
        print(f"Peak memory {peak_memory(torch.device('cpu')) / 2**30:.2f} GiB")


if __name__ == "__main__":
    main()
