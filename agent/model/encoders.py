"""The small models that search and judge sections: an embedder, a reranker and a reader."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from transformers import (
    AutoModel,
    AutoModelForSeq2SeqLM,
    AutoModelForSequenceClassification,
    AutoTokenizer,
)

from agent.model.base import compute_dtype
from agent.model.heap import reuse_freed_memory

MOST_TOKENS = 384
_READING_TASK = (
    'Read this and answer the question. If the question is unanswerable, say "unanswerable".'
)


class _Encoder:
    loader: Any

    def __init__(self, folder: Path, device: torch.device) -> None:
        if device.type == "cpu":
            reuse_freed_memory()
        # A page that spells "</s>" must not end its own text.
        self._tokenizer = AutoTokenizer.from_pretrained(folder, split_special_tokens=True)
        self._model = self._load(folder, device)

    def _load(self, folder: Path, device: torch.device) -> Any:
        """The word table is most of a multilingual model, so it stays in its mapped file."""
        model, dtype = self.loader.from_pretrained(folder), compute_dtype(device)
        table = model.get_input_embeddings()
        weight = table._parameters.pop("weight")
        model.to(dtype)
        table.weight = weight
        table.register_forward_hook(lambda module, ids, rows: rows.to(dtype))
        return model.to(device)

    def _run(self, inputs: Any) -> Any:
        return self._model(**inputs)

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
                outputs = self._run(inputs)
            yield places, inputs, outputs


class Embedder(_Encoder):
    """A sentence-transformers model with mean pooling."""

    loader = AutoModel

    def __call__(self, texts: Sequence[str]) -> NDArray[np.float32]:
        vectors = np.empty((len(texts), self._model.config.hidden_size), np.float32)
        for places, inputs, outputs in self._outputs(texts):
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
    """A Flan-T5 model, which was taught to say when a text leaves a question unanswered."""

    def _load(self, folder: Path, device: torch.device) -> Any:
        return AutoModelForSeq2SeqLM.from_pretrained(folder, dtype=compute_dtype(device)).to(device)

    def _run(self, inputs: Any) -> Any:
        ids = inputs["input_ids"]
        start = torch.full_like(ids[:, :1], self._model.config.decoder_start_token_id)
        return self._model(ids, inputs["attention_mask"], decoder_input_ids=start, use_cache=False)

    def __call__(self, question: str, texts: Sequence[str]) -> list[float]:
        """For each text, the log odds that the reply would start with anything else."""
        refusal = self._tokenizer("unanswerable")["input_ids"][0]
        prompts = [f"{_READING_TASK}\n\n{text[:900]}\n\n{question[-300:]}" for text in texts]
        odds = np.empty(len(texts))
        for places, _, outputs in self._outputs(prompts):
            logits = outputs.logits[:, 0].to("cpu", torch.float32, copy=True)
            refuses = logits[:, refusal].clone()
            logits[:, refusal] = -torch.inf
            odds[places] = (logits.logsumexp(1) - refuses).numpy()
        return list(map(float, odds))
