"""The loss over 100 steps on the fast path, against plain transformers, PEFT and torch's AdamW."""

import argparse
import math

import torch

from agent.config import make_config
from agent.corpus.reading import read_corpus
from agent.lessons.setup import make_setup
from agent.model.adapter import attach_adapter, trainable
from agent.model.base import load_base, release_memory
from agent.model.files import locate
from agent.pipeline.reading import weighted
from agent.training.dataloader import DataLoader, Source
from agent.training.engine import Engine
from agent.training.kernels.fast import FastPath
from agent.training.memory import MemoryPlan
from agent.training.optimizers import MAX_GRAD_NORM
from benchmarks.inputs import SMALL_MODEL, add_pages_option


def stock_stepper(model):
    weights = trainable(model.train())
    lora = [weight for name, weight in weights.items() if "lora_" in name]
    rows = [weight for name, weight in weights.items() if "lora_" not in name]
    groups = [{"params": lora}, {"params": rows, "weight_decay": 0}]
    optimizer = torch.optim.AdamW(groups, betas=(0.9, 0.99))

    def step(documents, rate):
        total, mean = sum(document.target_count for document in documents), 0
        for document in documents:
            tokens = torch.tensor(document.tokens, dtype=torch.long, device=model.device)[None]
            loss = (
                model(tokens, labels=tokens, use_cache=False).loss * document.target_count / total
            )
            loss.backward()
            mean += loss.detach()
        torch.nn.utils.clip_grad_norm_(weights.values(), MAX_GRAD_NORM)
        for group in optimizer.param_groups:
            group["lr"] = rate
        optimizer.step()
        optimizer.zero_grad()
        return mean

    return step


def fast_stepper(model):
    engine = Engine(model, MemoryPlan(2048), model.device.type == "cpu", print)
    assert isinstance(engine.path, FastPath)
    return engine.step


def parity(pages, folder, steps, length):
    """Prints the differences, and gives the largest between means of ten steps."""
    training = {"max_steps": steps, "max_seq_length": length, "batch_size": 1, "lora_r": 16}
    config = make_config({"training": training})
    setup = make_setup(
        weighted(read_corpus(pages, config).pages), config, folder, math.inf, 1, None
    )
    curves = []
    for stepper in (fast_stepper, stock_stepper):
        model = load_base(folder, setup.footprint.device, use_4bit=True)
        torch.manual_seed(0)
        step = stepper(attach_adapter(model, setup.tokenizer, 16, 16))
        loader = DataLoader({"pages": Source(1, setup.native([1] * len(setup.pages)))}, length)
        rates = (setup.plan.rate(at + 1, steps) for at in range(steps))
        curves.append(torch.tensor([float(step(loader.next_batch(), rate)) for rate in rates]))
        del model, step
        release_memory()
    ours, stock = curves
    tens = (ours.view(-1, 10).mean(1) / stock.view(-1, 10).mean(1) - 1).abs().max().item()
    print(
        f"Mean loss {ours.mean():.4f} against {stock.mean():.4f}. Largest difference: "
        f"{(ours / stock - 1).abs().max():.2%} in one step, {tens:.2%} over ten."
    )
    return tens


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    add_pages_option(parser)
    parser.add_argument("--model", default=SMALL_MODEL)
    parser.add_argument("--length", type=int, default=256, help="tokens in a step")
    args = parser.parse_args()
    parity(args.pages, locate(args.model), 100, args.length)
