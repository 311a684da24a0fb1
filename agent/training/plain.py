"""The plain path: stock transformers and PEFT. It checks the fast path, and stands in for it."""

import warnings
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from agent.training.documents import Document

# Bounds the logits, which stock models compute all at once.
_BATCH_TOKENS = 1024


class PlainPath:
    def __init__(self, model: Any) -> None:
        self.model, self._checkpointing = model, False

    def __call__(
        self, documents: Sequence[Document], scale: float | None, checkpointed: int
    ) -> Tensor:
        """The summed loss. Adds `scale` times its gradient to the parameters', unless None."""
        if checkpointed and not self._checkpointing:
            with warnings.catch_warnings(action="ignore"):  # transformers 5.17 has only this name.
                self.model.gradient_checkpointing_enable({"use_reentrant": False})
            self._checkpointing = True
        self.model.train(scale is not None)
        device = self.model.device
        total = torch.zeros((), device=device)
        waiting = sorted(documents, key=lambda document: -len(document.tokens))
        while waiting:
            count = max(1, _BATCH_TOKENS // len(waiting[0].tokens))
            batch, waiting = waiting[:count], waiting[count:]
            rows = [torch.tensor(d.tokens, dtype=torch.long, device=device) for d in batch]
            with torch.set_grad_enabled(scale is not None):
                # Padding comes last, where causal attention cannot see it.
                logits = self.model(pad_sequence(rows, batch_first=True), use_cache=False).logits
                loss = torch.zeros_like(total)
                for document, tokens, scores in zip(batch, rows, logits, strict=True):
                    scores = scores[document.first_target - 1 : len(tokens) - 1].float()
                    targets = torch.tensor(document.targets, dtype=torch.long, device=device)
                    right = scores.log_softmax(-1).gather(-1, targets)
                    loss -= right.mean(-1).sum()
            if scale is not None:
                (loss * scale).backward()
            total += loss.detach()
        return total
