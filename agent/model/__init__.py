"""The base model, its tokenizer with the tags, and the adapter."""
