"""General text that the base model writes for itself, once. Training on it keeps its language.

Its targets are the base model's probabilities, not the words that came up: a long run repeats the
text, and learning it by heart would undo its purpose.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
from accelerate.utils import set_seed

from agent.model.generation import sample_with_soft_targets
from agent.model.memory import batch_size
from agent.model.tokenizer import Tokenizer, Tokens
from agent.storage import atomic
from agent.training.documents import Document

VERSION = 1
LENGTH = 64
SOFT_TARGETS = 64
_OPENINGS = (
    "The In A When It This We I If As There One For After Many How What On She He They You At By "
    "Most Last Our Some 我们 今天 在 很多"
)


def replay_documents(
    model: Any,
    tokenizer: Tokenizer,
    tokens: float,
    file: Path,
    progress: Callable[[int, int], None],
) -> list[Document]:
    """About `tokens` tokens, or as many as are quick to write. `file` keeps them for next time."""
    most = 8192 if model.device.type == "cuda" else 1024
    count = int(np.clip(tokens / LENGTH, 8, most))
    texts = _load(file)
    stored, openings = len(texts), _OPENINGS.split()
    try:
        while len(texts) < count:
            progress(len(texts), count)
            set_seed(len(texts))
            places = range(len(texts), min(count, len(texts) + batch_size(model, LENGTH)))
            prompts = [tokenizer.prompt(openings[at % len(openings)]) for at in places]
            texts += sample_with_soft_targets(model, tokenizer, prompts, LENGTH, SOFT_TARGETS)
    finally:
        if len(texts) > stored:
            _save(file, texts)
    return [
        Document(text, len(text) - len(soft_targets), soft_targets=soft_targets)
        for text, soft_targets in texts[:count]
    ]


def _save(file: Path, texts: list[tuple[Tokens, Tokens]]) -> None:
    tokens, soft_targets = map(np.concatenate, zip(*texts, strict=True))
    ends = np.cumsum([list(map(len, text)) for text in texts], axis=0)
    with atomic(file) as partial, partial.open("wb") as stream:
        np.savez(stream, version=VERSION, tokens=tokens, draws=soft_targets, ends=ends)


def _load(file: Path) -> list[tuple[Tokens, Tokens]]:
    """Nothing, if the file is missing or damaged: it is then written again."""
    try:
        with file.open("rb") as stream, np.load(stream) as stored:
            cuts = stored["ends"][:-1]
            tokens = np.split(stored["tokens"], cuts[:, 0])
            return list(zip(tokens, np.split(stored["draws"], cuts[:, 1]), strict=True))
    except (OSError, EOFError, ValueError, KeyError, BadZipFile):
        return []
