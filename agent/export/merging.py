"""The adapter folded into its base model, as one ordinary 16-bit model."""

from pathlib import Path
from typing import Any

import torch
from transformers import GenerationConfig

from agent.model.adapter import load_adapter
from agent.model.base import load_base
from agent.model.tokenizer import Tokenizer


def merge(base: Path, adapter: Path, tokenizer: Tokenizer, use_4bit: bool) -> Any:
    """On the CPU, since a server or the next run may hold the GPU."""
    model = load_base(base, torch.device("cpu"), use_4bit, torch.bfloat16)
    if use_4bit:
        # The adapter also learnt to make up for the rounding, so it needs the rounded weights.
        model.dequantize()
    return load_adapter(model, tokenizer, adapter).merge_and_unload()


def save_merged(model: Any, tokenizer: Tokenizer, folder: Path, answer_tokens: int) -> None:
    model.generation_config = GenerationConfig(
        do_sample=False,
        max_new_tokens=answer_tokens,
        eos_token_id=tokenizer.end,
        pad_token_id=tokenizer.end,
    )
    model.save_pretrained(folder)
    tokenizer.hf.save_pretrained(folder)
