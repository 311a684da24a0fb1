"""A model as users get it: loaded from disk, the way stock PEFT loads it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from peft.tuners.trainable_tokens import TrainableTokensLayer

from agent.model.adapter import load_adapter
from agent.model.base import load_base, pick_device
from agent.model.files import locate
from agent.model.generation import batch_size, generate
from agent.model.tokenizer import Encoder


@dataclass
class Speaker:
    model: Any
    encoder: Encoder

    def continue_texts(self, prompts: Sequence[str], most: int) -> list[str]:
        """Greedy continuations, in batches of prompts of like length."""
        tokens = [self.encoder.prompt(prompt) for prompt in prompts]
        order = sorted(range(len(tokens)), key=lambda at: -len(tokens[at]))
        texts = [""] * len(tokens)
        while order:
            size = batch_size(self.model, len(tokens[order[0]]) + most)
            batch, order = order[:size], order[size:]
            tails = generate(self.model, self.encoder, [tokens[at] for at in batch], most)
            for at, tail in zip(batch, tails, strict=True):
                texts[at] = self.encoder.decode(tail)
        return texts

    def stream_line(self, prompt: str, most: int, show: Callable[[str], None]) -> str:
        """The first line of the greedy continuation, handed to `show` piece by piece."""
        tokens, shown = self.encoder.prompt(prompt), ""

        def after_token(ids: torch.Tensor, scores: object, **_: object) -> torch.Tensor:
            nonlocal shown
            line, end, _rest = (
                self.encoder.decode(ids[0, len(tokens) :].tolist()).lstrip().partition("\n")
            )
            line = line.rstrip("\ufffd")  # Part of a character.
            show(line[len(shown) :])
            shown = line
            return torch.tensor([bool(end)], device=ids.device)

        generate(self.model, self.encoder, [tokens], most, stopping_criteria=[after_token])
        return shown.strip()

    @torch.no_grad()
    def token_losses(self, prompts: Sequence[str], endings: Sequence[str]) -> list[list[float]]:
        """For each ending, the loss of each of its tokens after its prompt."""
        starts = [self.encoder.prompt(prompt).tolist() for prompt in prompts]
        rows = [s + self.encoder.text(e).tolist() for s, e in zip(starts, endings, strict=True)]
        width = max(map(len, rows))
        padded = [row + [self.encoder.end] * (width - len(row)) for row in rows]
        tokens = torch.tensor(padded, device=self.model.device)
        logits = self.model.eval()(tokens, use_cache=False).logits
        losses = []
        for start, row, ids, scores in zip(starts, rows, tokens, logits, strict=True):
            first = max(1, len(start))
            scores, ids = scores[first - 1 : len(row) - 1].float(), ids[first : len(row)]
            losses.append(torch.nn.functional.cross_entropy(scores, ids, reduction="none").tolist())
        return losses


def load_speaker(record: dict[str, Any], adapter: Path | None, device: str | None) -> Speaker:
    """The base model that a run's `record` names, with `adapter` on it if there is one."""
    settings = record["settings"]["training"]
    folder = locate(settings["model_name"], record["revision"])
    encoder = Encoder(adapter or folder)
    model = load_base(folder, pick_device(device), settings["use_4bit"])
    if adapter:
        model = load_adapter(model, encoder, adapter)
    for module in model.modules():
        if isinstance(module, TrainableTokensLayer):
            module.merge()  # The result is the same, without a copy of the table for each token.
    return Speaker(model, encoder)
