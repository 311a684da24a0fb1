"""The small models that search and judge sections: an embedder, a reranker and a reader."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from transformers import (
    AutoModel,
    AutoModelForQuestionAnswering,
    AutoModelForSequenceClassification,
    AutoTokenizer,
)

from agent.model.base import compute_dtype

MOST_TOKENS = 320
_SPAN_TOKENS = 40


class _Encoder:
    loader: Any

    def __init__(self, folder: Path, device: torch.device) -> None:
        # A page that spells "</s>" must not end its own text.
        self._tokenizer = AutoTokenizer.from_pretrained(folder, split_special_tokens=True)
        self._model = self.loader.from_pretrained(folder, dtype=compute_dtype(device)).to(device)

    def _outputs(self, *columns: Sequence[str]) -> Iterator[tuple[list[int], Any, Any]]:
        """Each batch's places, inputs and outputs. Batches hold texts of like length."""
        encoded = self._tokenizer(*map(list, columns), truncation=True, max_length=MOST_TOKENS)
        lengths = [len(ids) for ids in encoded["input_ids"]]
        order = sorted(range(len(lengths)), key=lambda at: -lengths[at])
        # Padding costs a CPU as much as text does.
        budget = 2**14 if self._model.device.type == "cuda" else 768
        while order:
            size = max(1, budget // lengths[order[0]])
            places, order = order[:size], order[size:]
            rows = {name: [values[at] for at in places] for name, values in encoded.items()}
            inputs = self._tokenizer.pad(rows, return_tensors="pt").to(self._model.device)
            with torch.inference_mode():
                outputs = self._model(**inputs)
            yield places, (encoded, inputs), outputs


class Embedder(_Encoder):
    """A sentence-transformers model with mean pooling."""

    loader = AutoModel

    def __call__(self, texts: Sequence[str]) -> NDArray[np.float32]:
        vectors = np.empty((len(texts), self._model.config.hidden_size), np.float32)
        for places, (_, inputs), outputs in self._outputs(texts):
            sums = (outputs.last_hidden_state.float() * inputs["attention_mask"][..., None]).sum(1)
            vectors[places] = torch.nn.functional.normalize(sums, dim=1).cpu().numpy()
        return vectors


class Reranker(_Encoder):
    """A cross-encoder."""

    loader = AutoModelForSequenceClassification

    def __call__(self, question: str, texts: Sequence[str]) -> list[float]:
        """A logit for each text: how relevant it is to the question."""
        scores = np.empty(len(texts))
        for places, _, outputs in self._outputs([question] * len(texts), texts):
            scores[places] = outputs.logits[:, -1].float().cpu().numpy()
        return list(map(float, scores))


class Reader(_Encoder):
    """An extractive model trained on SQuAD 2.0, which has questions with no answer."""

    loader = AutoModelForQuestionAnswering

    def __call__(self, question: str, texts: Sequence[str]) -> list[tuple[str, float]]:
        """Each text's best span, and how far its logit is above that of no answer."""
        found = [("", 0.0)] * len(texts)
        for places, (encoded, _), outputs in self._outputs([question] * len(texts), texts):
            logits = zip(
                outputs.start_logits.float().cpu(), outputs.end_logits.float().cpu(), strict=True
            )
            for at, (starts, ends) in zip(places, logits, strict=True):
                inside = [place for place, part in enumerate(encoded.sequence_ids(at)) if part]
                spans = starts[inside, None] + ends[inside]
                allowed = torch.ones_like(spans).triu().tril(_SPAN_TOKENS).bool()
                best = spans.masked_fill(~allowed, -torch.inf).flatten().max(0)
                first, last = (inside[i] for i in divmod(int(best.indices), len(inside)))
                offsets = encoded.encodings[at].offsets
                margin = float(best.values - starts[0] - ends[0])
                found[at] = texts[at][offsets[first][0] : offsets[last][1]], margin
        return found
