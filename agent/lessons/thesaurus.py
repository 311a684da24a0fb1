"""Words of like meaning, read off the base model's embeddings. It needs no writer or word list."""

import re
from functools import cache
from typing import Any

import torch

from agent.model.tokenizer import Tokenizer

NEIGHBOURS = 12
COMMON_DIRECTIONS = 4
_WORD = re.compile(r" [a-z]{3,}|[\u3400-\u9fff]{2,}")


class Thesaurus:
    def __init__(self, model: Any, tokenizer: Tokenizer) -> None:
        backend = tokenizer.hf.backend_tokenizer
        # After a first token, so that a tokenizer which trims the text's start keeps the space.
        first = tokenizer.text("a").tolist()
        spelt = backend.decode_batch([[*first, token] for token in range(len(tokenizer.hf))])
        ids = {text[1:].strip(): at for at, text in enumerate(spelt) if _WORD.fullmatch(text, 1)}
        self.words = list(ids)
        """In the tokenizer's order, which puts common words first."""
        self._places = {word: at for at, word in enumerate(self.words)}
        table = model.get_input_embeddings().weight.data
        rows = table[list(ids.values())].float()
        rows -= rows.mean(0)
        # The strongest directions tell how common a word is, not what it means.
        strongest = torch.linalg.eigh(rows.T @ rows).eigenvectors[:, -COMMON_DIRECTIONS:]
        rows = torch.nn.functional.normalize(rows - rows @ strongest @ strongest.T, dim=1)
        self._rows, self._count = rows.cpu(), min(NEIGHBOURS + 1, len(rows))
        self._nearest = None
        if rows.is_cuda:  # All words take it a second. A CPU takes 17 ms for each that is asked.
            parts = [(part @ rows.T).topk(self._count).indices for part in rows.split(1024)]
            self._nearest = torch.cat(parts).cpu()
        self.related = cache(self._related)

    def _related(self, word: str) -> list[str]:
        at = self._places.get(word.lower())
        if at is None:
            return []
        if self._nearest is None:
            nearest = (self._rows @ self._rows[at]).topk(self._count).indices
        else:
            nearest = self._nearest[at]
        return [self.words[other] for other in nearest.tolist() if other != at]
