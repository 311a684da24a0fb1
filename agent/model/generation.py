"""Batched generation on token ids."""

import copy
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from transformers import GenerationConfig

from agent.model.tokenizer import Tokenizer, Tokens


@torch.no_grad()
def read_prefix(model: Any, prefix: Tokens) -> tuple[Tokens, Any]:
    """A start that many prompts share, read once."""
    tokens = torch.tensor(prefix, dtype=torch.long, device=model.device)[None]
    return prefix, model.eval()(tokens, use_cache=True, logits_to_keep=1).past_key_values


def generate(
    model: Any,
    tokenizer: Tokenizer,
    prompts: Sequence[Tokens],
    most: int,
    temperature: float = 0.0,
    prefix: tuple[Tokens, Any] | None = None,
    **options: Any,
) -> list[list[int]]:
    """What follows each prompt, without the end token. Greedy at temperature 0."""
    shared, width = list(prefix[0]) if prefix else [], max(map(len, prompts))
    rows = [[*shared, *[tokenizer.end] * (width - len(p)), *p] for p in prompts]
    mask = [[1] * len(shared) + [0] * (width - len(p)) + [1] * len(p) for p in prompts]
    if prefix:
        options["past_key_values"] = copy.deepcopy(prefix[1])
        options["past_key_values"].batch_repeat_interleave(len(prompts))
    # The model's own defaults may sample, or penalize the repeats that a recited sentence needs.
    sampling = {"temperature": temperature, "top_k": 100, "top_p": 1.0} if temperature else {}
    settings = GenerationConfig(
        max_new_tokens=most,
        do_sample=bool(temperature),
        repetition_penalty=1.0,
        eos_token_id=tokenizer.end,
        pad_token_id=tokenizer.end,
        **sampling,
    )
    # Newer transformers prefer another name for `past_key_values`, which 5.17 does not know.
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        output = model.eval().generate(
            input_ids=torch.tensor(rows, dtype=torch.long, device=model.device),
            attention_mask=torch.tensor(mask, device=model.device),
            generation_config=settings,
            **options,
        )
    tails = [[*row, tokenizer.end] for row in output[:, len(rows[0]) :].tolist()]
    return [tail[: tail.index(tokenizer.end)] for tail in tails]


def sample_with_soft_targets(
    model: Any, tokenizer: Tokenizer, prompts: Sequence[Tokens], most: int, count: int
) -> list[tuple[Tokens, Tokens]]:
    """Each prompt continued, and for each new token `count` samples of the model's prediction."""
    steps = []

    def draw(_: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
        # Evenly spaced samples follow the probabilities with little noise.
        below = scores.float().softmax(-1).cumsum(-1)
        spaced = torch.arange(count, device=scores.device) + torch.rand_like(below[:, :1])
        steps.append(torch.searchsorted(below, spaced / count * below[:, -1:], out_int32=True))
        return scores

    tails = generate(model, tokenizer, prompts, most, 1.0, logits_processor=[draw])
    tails = [[*tail, tokenizer.end][:most] for tail in tails]
    return [
        (np.array([*prompt, *tail], np.int32), soft_targets[: len(tail)])
        for prompt, tail, soft_targets in zip(
            prompts, tails, torch.stack(steps, 1).cpu().numpy(), strict=True
        )
    ]


def chat_parts(tokenizer: Tokenizer, earlier: list[dict[str, str]]) -> tuple[Tokens, Tokens]:
    """The tokens before and after one more message, whose text can then go in as plain text."""
    messages = [*earlier, {"role": "user", "content": "\0"}]
    text = tokenizer.hf.apply_chat_template(
        messages, tokenize=False, add_generation_prompt=True, enable_thinking=False
    )
    encode: Callable[..., Any] = tokenizer.hf.encode
    before, after = (encode(part, add_special_tokens=False) for part in text.split("\0"))
    return np.array(before, np.int32), np.array(after, np.int32)
