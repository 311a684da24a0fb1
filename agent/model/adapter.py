"""The adapter: LoRA on the seven projections, and the tags' rows of the embedding tables."""

from pathlib import Path
from typing import Any

import torch
from peft import LoraConfig, PeftModel, get_peft_model

from agent.errors import InputError
from agent.hldp import TOKENS
from agent.model.tokenizer import Tokenizer

PROJECTIONS = ("q_proj", "k_proj", "v_proj", "o_proj", "gate_proj", "up_proj", "down_proj")


def attach_adapter(model: Any, tokenizer: Tokenizer, rank: int, alpha: int) -> Any:
    """Give a base model a fresh adapter."""
    names = {name.rpartition(".")[2] for name, _ in model.named_modules()}
    if missing := sorted({*PROJECTIONS, "embed_tokens"} - names):
        raise InputError(
            f"A {model.config.model_type} model has no {', '.join(missing)}. "
            "Choose a Qwen, Llama or Mistral model as training.model_name."
        )
    _cover(model, tokenizer)
    tables = {"embed_tokens": model.get_input_embeddings().weight.data}
    if not model.config.tie_word_embeddings:
        tables["lm_head"] = model.get_output_embeddings().weight.data
    for tag, row in zip(TOKENS, tokenizer.tag_ids, strict=True):
        # Spare rows were never trained, so each tag starts from the words of its name.
        name = tag.strip("[]").lower().replace("_", " ")
        words = tokenizer.text(name).tolist()
        for table in tables.values():
            table[row] = table[words].float().mean(0)
    config = LoraConfig(
        task_type="CAUSAL_LM",
        r=rank,
        lora_alpha=alpha,
        target_modules=list(PROJECTIONS),
        trainable_token_indices=dict.fromkeys(tables, tokenizer.tag_ids),
    )
    model = get_peft_model(model, config)
    for parameter in trainable(model).values():
        parameter.data = parameter.data.float()
    return model


def trainable(model: Any) -> dict[str, torch.nn.Parameter]:
    return {name: weight for name, weight in model.named_parameters() if weight.requires_grad}


def save_adapter(model: Any, tokenizer: Tokenizer, folder: Path, name: str, revision: str) -> None:
    config = model.peft_config["default"]
    config.base_model_name_or_path = name
    config.revision = None if Path(name).is_absolute() else revision
    # The default for `save_embedding_layers` may call the Hub, and would store the whole table.
    model.save_pretrained(folder, save_embedding_layers=False)
    (folder / "README.md").unlink(missing_ok=True)  # PEFT's blank model card.
    tokenizer.hf.save_pretrained(folder)


def load_adapter(model: Any, tokenizer: Tokenizer, folder: Path) -> Any:
    _cover(model, tokenizer)
    # PEFT would read the file onto a GPU, wherever the model is.
    return PeftModel.from_pretrained(model, folder, torch_device=str(model.device)).eval()


def _cover(model: Any, tokenizer: Tokenizer) -> None:
    """Grow the tables to the tokenizer, as PEFT's loader does. Qwen's have rows to spare."""
    if len(tokenizer.hf) > model.get_input_embeddings().weight.shape[0]:
        model.resize_token_embeddings(len(tokenizer.hf), mean_resizing=False)
