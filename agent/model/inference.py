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
from agent.model.generation import generate
from agent.model.memory import batch_size
from agent.model.prompt import answer_tokens, prompt, short_answer
from agent.model.tokenizer import Tokenizer
from agent.runs.record import RunRecord


@dataclass
class InferenceModel:
    model: Any
    tokenizer: Tokenizer

    def continue_texts(self, prompts: Sequence[str], most: int) -> list[str]:
        """Greedy continuations, in batches of prompts of like length."""
        tokens = [self.tokenizer.prompt(prompt) for prompt in prompts]
        order = sorted(range(len(tokens)), key=lambda at: -len(tokens[at]))
        texts = [""] * len(tokens)
        while order:
            size = batch_size(self.model, len(tokens[order[0]]) + most)
            batch, order = order[:size], order[size:]
            tails = generate(self.model, self.tokenizer, [tokens[at] for at in batch], most)
            for at, tail in zip(batch, tails, strict=True):
                texts[at] = self.tokenizer.decode(tail)
        return texts

    def stream_line(self, prompt: str, most: int, show: Callable[[str], None]) -> str:
        """The first line of the greedy continuation, handed to `show` piece by piece."""
        tokens, shown = self.tokenizer.prompt(prompt), ""

        def after_token(ids: torch.Tensor, scores: object, **_: object) -> torch.Tensor:
            nonlocal shown
            line, end, _rest = (
                self.tokenizer.decode(ids[0, len(tokens) :].tolist()).lstrip().partition("\n")
            )
            line = line.rstrip("\ufffd")  # Part of a character.
            show(line[len(shown) :])
            shown = line
            return torch.tensor([bool(end)], device=ids.device)

        generate(self.model, self.tokenizer, [tokens], most, stopping_criteria=[after_token])
        return shown.strip()

    @torch.no_grad()
    def token_losses(self, prompts: Sequence[str], endings: Sequence[str]) -> list[list[float]]:
        """For each ending, the loss of each of its tokens after its prompt."""
        starts = [self.tokenizer.prompt(prompt).tolist() for prompt in prompts]
        rows = [s + self.tokenizer.text(e).tolist() for s, e in zip(starts, endings, strict=True)]
        width = max(map(len, rows))
        padded = [row + [self.tokenizer.end] * (width - len(row)) for row in rows]
        tokens = torch.tensor(padded, device=self.model.device)
        logits = self.model.eval()(tokens, use_cache=False).logits
        losses = []
        for start, row, ids, scores in zip(starts, rows, tokens, logits, strict=True):
            first = max(1, len(start))
            scores, ids = scores[first - 1 : len(row) - 1].float(), ids[first : len(row)]
            losses.append(torch.nn.functional.cross_entropy(scores, ids, reduction="none").tolist())
        return losses


def load_inference_model(
    record: RunRecord, adapter: Path | None, device: str | None
) -> InferenceModel:
    """The base model that a run's `record` names, with `adapter` on it if there is one."""
    folder = locate(record.model_name, record.revision)
    tokenizer = Tokenizer(adapter or folder)
    model = load_base(folder, pick_device(device), record.use_4bit)
    if adapter:
        model = load_adapter(model, tokenizer, adapter)
    for module in model.modules():
        if isinstance(module, TrainableTokensLayer):
            module.merge()  # The result is the same, without a copy of the table for each token.
    return InferenceModel(model, tokenizer)


def recall(inference: InferenceModel, questions: Sequence[str]) -> list[str]:
    answers: dict[str, str] = {}
    for most in set(map(answer_tokens, questions)):
        asked = [question for question in questions if answer_tokens(question) == most]
        texts = inference.continue_texts([prompt(question) for question in asked], most)
        answers.update(zip(asked, map(short_answer, texts), strict=True))
    return [answers[question] for question in questions]
