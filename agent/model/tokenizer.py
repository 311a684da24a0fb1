"""The tokenizer with the 30 tags, and encoding in which page text is never a special token."""

import json
import re
import secrets
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import groupby, islice
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np
import tokenizers
from numpy.typing import NDArray
from tokenizers import AddedToken
from transformers import AutoTokenizer

from agent.hldp import TOKENS, scan

Tokens = NDArray[np.int32]
_PIECE = 8192
_BETWEEN_TOKENS = re.compile(r"(?<=[^\W_])(?= \w|。)")


def _pieces(text: str) -> Iterator[str]:
    """Whole, a huge page would take one core, and 150 bytes of memory for each character."""
    start = 0
    while cut := _BETWEEN_TOKENS.search(text, start + _PIECE):
        yield text[start : cut.start()]
        start = cut.start()
    yield text[start:]


class Tokenizer:
    """A model's tokenizer, with the tags registered."""

    def __init__(self, folder: Path) -> None:
        self.hf: Any = AutoTokenizer.from_pretrained(folder)
        self.hf.add_tokens([AddedToken(tag, normalized=False) for tag in TOKENS])
        if self.hf.pad_token is None:
            self.hf.pad_token = self.hf.eos_token
        added = self.hf.get_added_vocab()
        self.tag_ids: list[int] = [added[tag] for tag in TOKENS]
        self.end: int = self.hf.eos_token_id
        bos = self.hf.bos_token_id
        self.start = np.array([bos] * (self.hf("a").input_ids[0] == bos), np.int32)
        self.spelling = cache(lambda token: self.decode([token]))

        # Text goes through a twin that knows no added token, since `split_special_tokens` misses
        # the likes of Qwen's <tool_call>. Real tags reach it under names that no page can guess.
        parts = json.loads(self.hf.backend_tokenizer.to_str())
        parts.update(added_tokens=[], post_processor=None, truncation=None, padding=None)
        self._twin = tokenizers.Tokenizer.from_str(json.dumps(parts))
        secret = secrets.token_hex(8)
        aliases = {tag: f"\ue000{secret}{at:02}" for at, tag in enumerate(TOKENS)}
        self._twin.add_tokens([AddedToken(alias, normalized=False) for alias in aliases.values()])
        self._aliases = {"": "", **aliases}
        self._ids = np.arange(self._twin.get_vocab_size(), dtype=np.int32)
        self._ids[self._twin.encode("".join(aliases.values())).ids] = self.tag_ids

    def text(self, text: str) -> Tokens:
        """Ordinary text, whatever it spells."""
        return np.array(self._twin.encode(text).ids, np.int32)

    def prompt(self, text: str) -> Tokens:
        return np.concatenate([self.start, self.text(text)])

    def pages(self, texts: Iterable[str]) -> Iterator[Tokens]:
        """HLDP texts, each tag as its one token."""
        encoded = self._encoded((at, p) for at, text in enumerate(texts) for p in _pieces(text))
        for _, page in groupby(encoded, key=itemgetter(0)):
            yield np.concatenate([tokens for _, tokens in page])

    def _encoded(self, pieces: Iterator[tuple[int, str]]) -> Iterator[tuple[int, Tokens]]:
        while batch := list(islice(pieces, 256)):
            texts = ["".join(part + self._aliases[tag] for part, tag in scan(p)) for _, p in batch]
            for (at, _), encoding in zip(batch, self._twin.encode_batch_fast(texts), strict=True):
                yield at, self._ids[np.array(encoding.ids, np.int32)]

    def decode(self, tokens: Sequence[int]) -> str:
        return self.hf.backend_tokenizer.decode(tokens, skip_special_tokens=True)
