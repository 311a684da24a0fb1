"""Training speed beside the peers: the same model, pages, rank and quantization, in turn."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from agent.config import make_config
from agent.corpus.reading import read_corpus
from agent.model.base import compute_dtype, load_model_config, pick_device, release_memory
from agent.model.files import locate
from agent.model.memory import GIB
from agent.model.tokenizer import Tokenizer
from agent.runs.events import read_events
from agent.runs.folders import list_runs
from agent.training.memory import Footprint
from agent.training.plan import matmul_speed
from agent.training.splitting import Splitter
from benchmarks.inputs import (
    ROOT,
    SMALL_MODEL,
    add_pages_option,
    cut_corpus,
    scratch_model,
    words_of,
)

LENGTH = 2048
GROUPED = {"train_sampling_strategy": "group_by_length"}
# The peer "trl+heap" also gets the tuning of glibc that we give ourselves.
TUNED_HEAP = {
    "GLIBC_TUNABLES": "glibc.malloc.trim_threshold=0x7fffffffff:glibc.malloc.mmap_max=0"
    ":glibc.malloc.hugetlb=1:glibc.malloc.mxfast=0"
}


def candidates(peer, mean_length, step, search):
    """Settings for a peer, the fastest that we have found first."""
    per_step = max(1, round(step / mean_length))

    def batch(size, **more):
        accumulation = max(1, round(per_step / size))
        sizes = {"per_device_train_batch_size": size, "gradient_accumulation_steps": accumulation}
        return {"gradient_checkpointing": False} | sizes | more

    if peer == "plain":
        return [batch(2, gradient_accumulation_steps=1, gradient_checkpointing=True)]
    if pick_device(None).type == "cuda":
        whole, half = (batch(max(1, per_step // n), padding_free=True) for n in (1, 2))
        if per_step < 8:
            whole, half = batch(per_step), batch(max(1, per_step // 2))
        found = [whole, half, whole | {"gradient_checkpointing": True}]
        return found + [batch(per_step // 2, **GROUPED)] * (per_step >= 8)
    found = [batch(1)] if per_step < 8 else [batch(per_step // 2, **GROUPED)]
    if search and per_step > 1:
        found += [batch(per_step, **GROUPED), batch(max(2, per_step // 4), padding_free=True)]
        found.append(batch(1, packing=True, max_length=step, gradient_accumulation_steps=1))
    return [*found, found[0] | {"gradient_checkpointing": True}]


def summary(steps, started, peak_memory):
    """The first quarter of the steps warms up, and is not in the speed."""
    first, warm, last = steps[0], steps[max(0, len(steps) // 4 - 1)], steps[-1]
    speed = (last["tokens"] - warm["tokens"]) / (last["ts"] - warm["ts"])
    return {"speed": speed, "first_step": first["ts"] - started, "memory": peak_memory / GIB}


def our_command(corpus, output, cap=0, **training):
    settings = {f"training.{key}": value for key, value in training.items()}
    settings |= {"training.output_dir": output, "study.enabled": "false", "exam.enabled": "false"}
    program = ["benchmarks.capped", str(cap)] if cap else ["agent"]
    options = [f"--set={key}={value}" for key, value in settings.items()]
    return [sys.executable, "-m", *program, "train", str(corpus), *options]


def run_ours(corpus, model, args, cap):
    with tempfile.TemporaryDirectory() as output:
        sizes = {"lora_r": args.rank, "max_steps": args.steps}
        sizes["gradient_accumulation"] = args.step // LENGTH
        command = our_command(corpus, output, cap, model_name=model, **sizes)
        plan = subprocess.run([*command, "--dry-run", "--json"], capture_output=True, check=True)
        started = time.time()
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        events = read_events(list_runs(Path(output))[0].events)
    last = {event["type"]: event for event in events}
    steps = [event for event in events if event["type"] == "step"]
    estimate = json.loads(plan.stdout)["memory_bytes"] / GIB
    notes = [event["message"] for event in events if event["type"] == "note"]
    notes = [note for note in notes if "fast path" in note or "Memory" in note]
    facts = f"estimated {estimate:.1f} GiB, {last['plan']['checkpointed']} layers checkpointed"
    return summary(steps, started, last["trained"]["peak_memory"]) | {
        "detail": " ".join([facts, *notes]),
        "fell_back": any("plain transformers" in note for note in notes),
    }


def python_of(peer):
    return ROOT / (".venv-unsloth" if peer == "unsloth" else ".venv-peers") / "bin/python"


def run_peer(job, scratch):
    result = scratch / "result.json"
    result.unlink(missing_ok=True)
    (scratch / "job.json").write_text(json.dumps(job | {"result": str(result)}))
    started = time.time()
    command = [python_of(job["peer"]), ROOT / "benchmarks/peer.py", scratch / "job.json"]
    environment = (
        os.environ | (TUNED_HEAP if job["peer"] == "trl+heap" else {}) | {"HF_HUB_OFFLINE": "1"}
    )
    done = subprocess.run(command, capture_output=True, text=True, env=environment)
    if done.returncode:
        print(f"  {job['peer']} failed ({done.returncode}):", done.stderr.strip()[-300:])
        return None
    measured = json.loads(result.read_text())
    return summary(measured["steps"], started, measured["peak_memory"])


def show(name, result, detail):
    figures = "{speed:7.1f} tokens/s  first step {first_step:5.1f} s  peak {memory:4.1f} GiB"
    print(f"  {name:9}{figures.format(**result)}  {detail}", flush=True)


def compare(corpus, model, args, scratch):
    device, tokenizer = pick_device(None), Tokenizer(model)
    dtype, model_config = compute_dtype(device), load_model_config(model)
    split = Splitter(tokenizer, LENGTH)
    texts = (page.text for page in read_corpus(corpus, make_config({})).pages)
    documents = [part.tolist() for page in tokenizer.pages(texts) for part in split(page)]
    mean = sum(map(len, documents)) / len(documents)
    print(f"{corpus.name}: documents of {mean:.0f} tokens on average")

    peak = matmul_speed(device, dtype)
    release_memory()
    cap = int(args.cap * GIB)
    ours = run_ours(corpus, model, args, cap)
    work = Footprint(model_config, device, dtype, True, args.rank).flop_per_token
    share = f"{ours['speed'] * work / peak:.0%} of {peak / 1e9:,.0f} GFLOP/s"
    show("ours", ours, f"{share}; {ours['detail']}")
    job = {
        "model": str(model),
        "vocabulary": len(tokenizer.hf),
        "dtype": str(dtype).removeprefix("torch."),
        "rank": args.rank,
        "documents": documents,
        "cap": cap,
        "scratch": str(scratch),
    }
    for peer in args.peers:
        for settings in candidates(peer, mean, args.step, args.search):
            steps = 2 if peer == "plain" and device.type == "cpu" else args.steps
            own = {"peer": peer, "settings": settings, "steps": steps}
            if result := run_peer(job | own, scratch):
                show(peer, result, f"ours is {ours['speed'] / result['speed']:.2f}x; {settings}")
                if not args.search:  # Later candidates are for when the first does not fit.
                    break
    return ours


def parse_arguments(argv=None):
    gpu = pick_device(None).type == "cuda"
    parser = argparse.ArgumentParser(description=__doc__)
    add_pages_option(parser)
    parser.add_argument("--model", default="3b" if gpu else SMALL_MODEL, help="3b: random weights")
    parser.add_argument("--inputs", nargs="+", default=["lessons", "pages", "long"])
    parser.add_argument(
        "--peers", nargs="*", default=["trl", "unsloth" if gpu else "trl+heap", "plain"]
    )
    parser.add_argument("--search", action="store_true", help="try more settings for each peer")
    parser.add_argument("--rank", type=int, default=64 if gpu else 16)
    parser.add_argument("--steps", type=int, default=16 if gpu else 6)
    parser.add_argument("--step", type=int, default=4096 if gpu else 2048, help="tokens in a step")
    parser.add_argument("--cap", type=float, default=22 * gpu, help="GiB of GPU memory")
    return parser.parse_args(argv)


def benchmark(args):
    model = scratch_model("3b") if args.model == "3b" else locate(args.model)
    tokenizer, words = Tokenizer(model), words_of(args.pages)
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        corpora = {
            "lessons": lambda: cut_corpus(scratch / "lessons", words, tokenizer, 30, 80, 600),
            "pages": lambda: args.pages,
            "long": lambda: cut_corpus(scratch / "long", words, tokenizer, LENGTH, LENGTH, 30),
        }
        return [compare(corpora[kind](), model, args, scratch) for kind in args.inputs]


if __name__ == "__main__":
    benchmark(parse_arguments())
