"""Loading the base model, quantized, on the right device and in the right type."""

import logging
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import torch
import transformers
from accelerate.utils.memory import clear_device_cache
from huggingface_hub import constants as hub
from safetensors import SafetensorError
from transformers import AutoConfig, AutoModelForCausalLM, BitsAndBytesConfig

from agent.errors import AgentError, InputError
from agent.model.heap import return_freed_memory, reuse_freed_memory
from agent.model.memory import cap_allocator
from agent.model.memory import head_size as head_size
from agent.model.nvml import unusable_card

# On import, bitsandbytes asks the Hub for an optional CPU kernel that we do not use.
for library in ("bitsandbytes", "kernels"):
    logging.getLogger(library).setLevel(logging.ERROR)
_offline, hub.HF_HUB_OFFLINE = hub.HF_HUB_OFFLINE, True
try:
    from bitsandbytes.functional import dequantize_4bit, dequantize_blockwise
    from bitsandbytes.nn import Linear4bit
    from bitsandbytes.optim import AdamW8bit as AdamW8bit
finally:
    hub.HF_HUB_OFFLINE = _offline

transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()


def pick_device(name: str | None, process: int = 0) -> torch.device:
    """A machine's further processes take the cards after the named one."""
    unseen = name != "cpu" and not torch.cuda.is_available()
    if unseen and (reason := unusable_card(name, torch.version.cuda)):
        raise InputError(reason)  # Else a large model would spend its night on the CPU.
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


def load_base(
    folder: Path, device: torch.device, use_4bit: bool, dtype: torch.dtype | None = None
) -> Any:
    dtype = dtype or compute_dtype(device)
    cap_allocator(device)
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
    except SafetensorError as error:
        cache = folder.parent.parent if folder.parent.name == "snapshots" else None
        way_out = f"Delete {cache}, and it is downloaded anew" if cache else "Copy them again"
        raise InputError(f"The weights in {folder} are damaged ({error}). {way_out}.") from None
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


def dense_weight(linear: Any, keep: bool) -> Callable[[], torch.Tensor]:
    """What gives a frozen projection's matrix. Without `keep`, it dequantizes at each call."""
    weight = linear.weight
    packed = weight.data
    if not isinstance(linear, Linear4bit):
        return lambda: packed
    state = weight.quant_state
    if keep:
        dense = dequantize_4bit(packed, state)
        return lambda: dense
    # The blocks' scales are quantized too. Restoring them once saves two kernels in three.
    scales = dequantize_blockwise(state.absmax, state.state2).add_(state.offset)
    layout = (state.blocksize, state.quant_type, state.shape, state.dtype)
    return partial(torch.ops.bitsandbytes.dequantize_4bit.default, packed, scales, *layout)


def release_memory() -> None:
    clear_device_cache(garbage_collection=True)
    return_freed_memory()
