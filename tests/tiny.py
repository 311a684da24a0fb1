"""Tiny random models with a real byte-level tokenizer, built on the spot."""

import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers
from transformers import AutoConfig, AutoModelForCausalLM, PreTrainedTokenizerFast

CONTROL_TOKENS = ["<|endoftext|>", "<|im_start|>", "<|im_end|>"]
# Added but not special, as in Qwen.
TOOL_TOKEN = "<tool_call>"
TEXT = """Question: What is the name of the team, and who owns the service? Answer: The page says
that the release goes out on Wednesday, when the office is open and everyone has had their lunch."""


def build_tokenizer():
    backend = Tokenizer(models.BPE())
    backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    backend.decoder = decoders.ByteLevel()
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(vocab_size=340, initial_alphabet=alphabet, show_progress=False)
    backend.train_from_iterator([TEXT], trainer)
    backend.add_special_tokens(CONTROL_TOKENS)
    backend.add_tokens([TOOL_TOKEN])
    end = CONTROL_TOKENS[0]
    return PreTrainedTokenizerFast(tokenizer_object=backend, eos_token=end, pad_token=end)


def build_model(folder, family="qwen2", tied=True, spare_rows=40, dtype=torch.float32, **shape):
    """By default a Qwen2 in small: QKV bias, grouped heads, tied embeddings with spare rows."""
    tokenizer = build_tokenizer()
    sizes = {
        "hidden_size": 64,
        "intermediate_size": 128,
        "num_hidden_layers": 2,
        "num_attention_heads": 4,
        "num_key_value_heads": 2,
        "head_dim": 16,
        "initializer_range": 0.1,
    }
    config = AutoConfig.for_model(
        family,
        vocab_size=len(tokenizer) + spare_rows,
        tie_word_embeddings=tied,
        bos_token_id=None,
        eos_token_id=tokenizer.eos_token_id,
        **sizes | shape,
    )
    torch.manual_seed(0)
    model = AutoModelForCausalLM.from_config(config)
    for parameter in model.parameters():
        if parameter.ndim == 1:  # Biases start at 0 and norms at 1, where mistakes do not show.
            parameter.data += 0.1 * torch.randn_like(parameter)
    model.to(dtype).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder
