"""The adapter folded into its base model, as one ordinary 16-bit model."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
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
    _add_transformers_4_names(folder)


def _add_transformers_4_names(folder: Path) -> None:
    """vLLM may run on transformers 4, which would take a default rope or refuse the tokenizer."""
    with _editing(folder / "config.json") as config:
        rope = config.get("rope_parameters") or {}
        if "rope_theta" in rope:
            scaling = {key: value for key, value in rope.items() if key != "rope_theta"}
            config["rope_theta"] = rope["rope_theta"]
            config["rope_scaling"] = None if rope["rope_type"] == "default" else scaling
        config["torch_dtype"] = config["dtype"]
    with _editing(folder / "tokenizer_config.json") as config:
        if isinstance(config.get("extra_special_tokens"), list):
            config["additional_special_tokens"] = config.pop("extra_special_tokens")
        if config["tokenizer_class"] == "TokenizersBackend":
            config["tokenizer_class"] = "PreTrainedTokenizerFast"
        config["model_input_names"] = ["input_ids", "attention_mask"]


@contextmanager
def _editing(file: Path) -> Iterator[dict[str, Any]]:
    values = json.loads(file.read_bytes())
    yield values
    file.write_text(json.dumps(values, indent=2) + "\n")
