"""The base model, its tokenizer with the tags, and the adapter."""

import os

# On a CPU, oneDNN keeps compiled code for 1,024 shapes, and our batches bring new ones each step.
os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "256")
os.environ.setdefault("LRU_CACHE_CAPACITY", "256")
