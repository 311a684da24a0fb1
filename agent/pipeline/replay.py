"""General text that the base model writes for itself, once. Training on it keeps its language."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from accelerate.utils import set_seed

from agent.model.generation import batch_size, generate
from agent.model.tokenizer import Encoder
from agent.storage import write_text
from agent.training.documents import Document

VERSION = 1
LENGTH = 64
WEIGHT = 0.7
"""Its loss stays high, and at full weight would drown the lessons' gradient."""
_OPENINGS = (
    "The In A When It This We I If As There One For After Many How What On She He They You At By "
    "Most Last Our Some 我们 今天 在 很多"
)


def replay_documents(
    model: Any, encoder: Encoder, tokens: float, file: Path, progress: Callable[[int, int], None]
) -> list[Document]:
    """About `tokens` tokens, or as many as are quick to write. `file` keeps them for next time."""
    most = 8192 if model.device.type == "cuda" else 512
    count = int(np.clip(tokens / LENGTH, 8, most))
    texts = json.loads(file.read_bytes())["texts"] if file.exists() else []
    stored, openings = len(texts), _OPENINGS.split()
    try:
        while len(texts) < count:
            progress(len(texts), count)
            set_seed(len(texts))
            places = range(len(texts), min(count, len(texts) + batch_size(model, LENGTH)))
            prompts = [encoder.prompt(openings[at % len(openings)]) for at in places]
            tails = generate(model, encoder, prompts, LENGTH, temperature=1.0)
            for start, tail in zip(prompts, tails, strict=True):
                texts.append([*start.tolist(), *tail, *[encoder.end] * (len(tail) < LENGTH)])
    finally:
        if len(texts) > stored:
            write_text(file, json.dumps({"version": VERSION, "texts": texts}))
    return [Document(np.array(text, np.int32), 1, WEIGHT) for text in texts[:count]]
