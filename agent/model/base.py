"""Loading the base model, quantized, on the right device and in the right type."""

import logging
from pathlib import Path
from typing import Any

import torch
import transformers
from accelerate.utils.memory import clear_device_cache
from huggingface_hub import constants as hub
from transformers import AutoConfig, AutoModelForCausalLM, BitsAndBytesConfig

from agent.errors import AgentError, InputError
from agent.model.heap import return_freed_memory, reuse_freed_memory

# On import, bitsandbytes asks the Hub for an optional CPU kernel that we do not use.
for library in ("bitsandbytes", "kernels"):
    logging.getLogger(library).setLevel(logging.ERROR)
_offline, hub.HF_HUB_OFFLINE = hub.HF_HUB_OFFLINE, True
try:
    from bitsandbytes.functional import dequantize_4bit
    from bitsandbytes.nn import Linear4bit
    from bitsandbytes.optim import AdamW8bit as AdamW8bit
finally:
    hub.HF_HUB_OFFLINE = _offline

transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()


def pick_device(name: str | None, process: int = 0) -> torch.device:
    """A machine's further processes take the cards after the named one."""
    device = torch.device(name or ("cuda" if torch.cuda.is_available() else "cpu"))
    if device.type == "cpu":
        return device
    index, count = (device.index or 0) + process, torch.cuda.device_count()
    if index >= count:
        raise InputError(
            f"This run needs cuda:{index}, but torch sees {count} GPUs. Check the driver and that "
            "torch is a CUDA build, or change training.device or training.processes."
        )
    torch.cuda.set_device(index)
    return torch.device("cuda", index)


def compute_dtype(device: torch.device) -> torch.dtype:
    """bf16 where the hardware has it. Never fp16: Qwen overflows in it, and CPUs emulate it."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if native else torch.float32


def quantization(dtype: torch.dtype) -> BitsAndBytesConfig:
    return BitsAndBytesConfig(
        load_in_4bit=True,
        bnb_4bit_quant_type="nf4",
        bnb_4bit_use_double_quant=True,
        bnb_4bit_compute_dtype=dtype,
    )


def load_model_config(folder: Path) -> Any:
    """The model's config, without its weights."""
    try:
        return AutoConfig.from_pretrained(folder)
    except (OSError, ValueError) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"Cannot use the model in {folder}: {cause} Choose another.") from None


def head_size(model_config: Any) -> int:
    return (
        getattr(model_config, "head_dim", None)
        or model_config.hidden_size // model_config.num_attention_heads
    )


def load_base(
    folder: Path, device: torch.device, use_4bit: bool, dtype: torch.dtype | None = None
) -> Any:
    dtype = dtype or compute_dtype(device)
    try:
        model = AutoModelForCausalLM.from_pretrained(
            folder,
            dtype=dtype,
            device_map={"": device},  # "auto" would spill to the CPU without a word.
            quantization_config=quantization(dtype) if use_4bit else None,
        )
    except torch.OutOfMemoryError:
        raise AgentError(
            f"The model does not fit on {device}. Free the GPU, keep training.use_4bit on, "
            "or choose a smaller model."
        ) from None
    if use_4bit and device.type == "cpu":
        for weight in model.parameters():
            if weight.is_floating_point():  # Else the whole 16-bit file stays mapped.
                weight.data = weight.data.clone()
    if device.type == "cpu":
        return_freed_memory()
        reuse_freed_memory()
    for module in model.modules():
        if isinstance(module, Linear4bit):
            # Else one pass in eval mode repacks the weights, and gradients are wrong from then on.
            module.support_avx512bf16_for_cpu = False
    return model


def dense_weight(linear: Any) -> torch.Tensor:
    """A frozen projection's matrix, dequantized if it is held in 4 bits."""
    weight = linear.weight
    if isinstance(linear, Linear4bit):
        return dequantize_4bit(weight.data, weight.quant_state)
    return weight.data


def release_memory() -> None:
    clear_device_cache(garbage_collection=True)
    return_freed_memory()
