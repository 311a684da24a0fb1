"""A merged model as a GGUF file, for llama.cpp and Ollama."""

import json
from pathlib import Path
from typing import Any

import gguf
import numpy as np
import torch
from gguf import GGMLQuantizationType as Kind

from agent.config import Precision
from agent.errors import InputError
from agent.model.base import head_size
from agent.model.tokenizer import Tokenizer

_ARCHITECTURES = {
    "llama": gguf.MODEL_ARCH.LLAMA,
    "qwen2": gguf.MODEL_ARCH.QWEN2,
    "qwen3": gguf.MODEL_ARCH.QWEN3,
}
_PRECISIONS = {
    "f16": (Kind.F16, gguf.LlamaFileType.MOSTLY_F16),
    "q8_0": (Kind.Q8_0, gguf.LlamaFileType.MOSTLY_Q8_0),
}
_WORDS = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|"
_REST = r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
# llama.cpp knows each way of cutting text into words by a name, not by its pattern.
_SPLITTERS = {
    ("ByteLevel",): "gpt-2",
    ("Digits", "ByteLevel"): "smollm",
    (_WORDS + r"\p{N}" + _REST, "ByteLevel"): "qwen2",
    (_WORDS + r"\p{N}{1,3}" + _REST, "ByteLevel"): "llama-bpe",
}


def check_convertible(model_config: Any, tokenizer: Tokenizer) -> None:
    rope = (getattr(model_config, "rope_parameters", None) or {}).get("rope_type", "default")
    if model_config.model_type not in _ARCHITECTURES:
        feature = f"is a {model_config.model_type} model"
    elif rope != "default" and (model_config.model_type, rope) != ("llama", "llama3"):
        feature = f"has {rope} position scaling"
    elif getattr(model_config, "sliding_window", None):
        feature = "has a sliding window"
    elif not _splitter(tokenizer):
        feature = "has another kind of tokenizer"
    else:
        return
    raise InputError(
        f"GGUF is written for Qwen2, Qwen3, SmolLM2 and Llama 3 models, and this one {feature}. "
        "Export it with --format merged, and give that to llama.cpp's convert_hf_to_gguf.py."
    )


def _tokenizer_json(tokenizer: Tokenizer) -> dict[str, Any]:
    return json.loads(tokenizer.hf.backend_tokenizer.to_str())


def _splitter(tokenizer: Tokenizer) -> str | None:
    whole = _tokenizer_json(tokenizer)["pre_tokenizer"] or {"pretokenizers": []}
    steps = whole.get("pretokenizers", [whole])
    return _SPLITTERS.get(tuple(s.get("pattern", {}).get("Regex", s["type"]) for s in steps))


def save_gguf(
    model: Any, tokenizer: Tokenizer, file: Path, precision: Precision, name: str
) -> None:
    model_config, (matrix_kind, file_type) = model.config, _PRECISIONS[precision]
    writer = gguf.GGUFWriter(file, gguf.MODEL_ARCH_NAMES[_ARCHITECTURES[model_config.model_type]])
    writer.add_name(name)
    writer.add_file_type(file_type)
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    writer.add_sampling_temp(0.0)
    _describe_model(writer, model_config)
    _describe_tokenizer(writer, tokenizer, model_config.vocab_size)

    # The header lists every tensor, so that each can then be converted and written by itself.
    tensors = _tensors(model)
    kinds = {key: _kind(tensor, matrix_kind) for key, tensor in tensors.items()}
    for key, tensor in tensors.items():
        block, size = gguf.GGML_QUANT_SIZES[kinds[key]]
        length = tensor.numel() // block * size
        writer.add_tensor_info(key, tensor.shape, np.dtype("float32"), length, kinds[key])
    try:
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_ti_data_to_file()
        for key, tensor in tensors.items():
            writer.write_tensor_data(gguf.quantize(tensor.float().numpy(), kinds[key]))
    finally:
        writer.close()


def _kind(tensor: torch.Tensor, matrix_kind: Kind) -> Kind:
    if tensor.ndim == 1:
        return Kind.F32
    return Kind.F16 if tensor.shape[-1] % gguf.GGML_QUANT_SIZES[matrix_kind][0] else matrix_kind


def _tensors(model: Any) -> dict[str, torch.Tensor]:
    """By llama.cpp's names. A tied head is left out, and llama.cpp then uses the embeddings."""
    model_config, head = model.config, head_size(model.config)
    names = gguf.get_tensor_name_map(
        _ARCHITECTURES[model_config.model_type], model_config.num_hidden_layers
    )
    tensors = {}
    for name, parameter in model.named_parameters():
        tensor = parameter.data
        if model_config.model_type == "llama" and name.split(".")[-2] in ("q_proj", "k_proj"):
            # Its Llama rotates neighbouring values, where transformers pairs a head's two halves.
            tensor = tensor.unflatten(0, (-1, 2, head // 2)).transpose(1, 2).flatten(0, 2)
        tensors[str(names.get_name(name, (".weight", ".bias")))] = tensor
    if model_config.rope_parameters["rope_type"] == "llama3":
        unscaled = model_config.rope_parameters["rope_theta"] ** -(torch.arange(0, head, 2) / head)
        tensors["rope_freqs.weight"] = (
            unscaled / type(model.model.rotary_emb)(model_config).inv_freq
        )
    return tensors


def _describe_model(writer: gguf.GGUFWriter, model_config: Any) -> None:
    writer.add_context_length(model_config.max_position_embeddings)
    writer.add_block_count(model_config.num_hidden_layers)
    writer.add_embedding_length(model_config.hidden_size)
    writer.add_feed_forward_length(model_config.intermediate_size)
    writer.add_head_count(model_config.num_attention_heads)
    writer.add_head_count_kv(model_config.num_key_value_heads)
    writer.add_key_length(head_size(model_config))
    writer.add_value_length(head_size(model_config))
    writer.add_rope_dimension_count(head_size(model_config))
    writer.add_rope_freq_base(model_config.rope_parameters["rope_theta"])
    writer.add_layer_norm_rms_eps(model_config.rms_norm_eps)
    writer.add_vocab_size(model_config.vocab_size)


def _describe_tokenizer(writer: gguf.GGUFWriter, tokenizer: Tokenizer, rows: int) -> None:
    parts, kind = _tokenizer_json(tokenizer), gguf.TokenType
    tokens, kinds = [f"[PAD{row}]" for row in range(rows)], [kind.UNUSED] * rows
    for token, row in parts["model"]["vocab"].items():
        tokens[row], kinds[row] = token, kind.NORMAL
    for added in parts["added_tokens"]:
        tokens[added["id"]] = added["content"]
        kinds[added["id"]] = kind.CONTROL if added["special"] else kind.USER_DEFINED
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(str(_splitter(tokenizer)))
    writer.add_token_list(tokens)
    writer.add_token_types(kinds)
    writer.add_token_merges([" ".join(pair) for pair in parts["model"]["merges"]])
    writer.add_add_bos_token(bool(len(tokenizer.start)))
    writer.add_bos_token_id(int([*tokenizer.start, tokenizer.end][0]))
    writer.add_eos_token_id(tokenizer.end)
    writer.add_pad_token_id(tokenizer.end)
    writer.add_chat_template(tokenizer.hf.chat_template)
