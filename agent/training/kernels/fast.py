"""The fast path: loss and gradients of a PEFT model's own parameters, without autograd."""

import math
from collections.abc import Sequence
from functools import cache, partial
from typing import Any

import torch
from torch import Tensor

from agent.training.documents import Document, Pack, pack
from agent.training.kernels.attention import attention_for
from agent.training.kernels.layers import Layer, accumulate
from agent.training.kernels.pointwise import Backward, norm

FAMILIES = ("qwen2", "qwen3", "llama", "mistral")
HEAD_ROWS = 512
"""How many rows of logits exist at a time."""


def applies_to(model_config: Any) -> bool:
    return model_config.model_type in FAMILIES and model_config.hidden_act == "silu"


class Table:
    """An embedding table or output head, whose rows for the tags are trained."""

    def __init__(self, wrapper: Any) -> None:
        tokens = wrapper.token_adapter
        self.weight: Tensor = tokens.get_base_layer().weight.data
        self.rows: Tensor = tokens.trainable_tokens_delta["default"]
        self.ids = torch.tensor(tokens.token_indices["default"], device=self.weight.device)

    def refresh(self) -> None:
        # PEFT ignores these rows of the frozen table, so they can hold the trained values.
        self.weight.index_copy_(0, self.ids, self.rows.to(self.weight.dtype))


class FastPath:
    def __init__(self, model: Any, keep_dense: bool) -> None:
        self.decoder = model.get_base_model().model
        self.embedding = Table(model.get_input_embeddings())
        self.head = Table(model.get_output_embeddings())
        dtype = self.head.weight.dtype
        self.layers = [Layer(module, dtype, keep_dense) for module in self.decoder.layers]
        projections = [projection for layer in self.layers for projection in layer.projections]
        self._lora = [weight for p in projections for weight in (p.a, p.b)]
        self._rounded = [weight for p in projections for weight in p.rounded]
        self._scratch = self.head.weight.new_empty(2, HEAD_ROWS, len(self.head.weight))

    @torch.no_grad()
    def __call__(
        self, documents: Sequence[Document], scale: float | None, checkpointed: int
    ) -> Tensor:
        """The summed loss. Adds `scale` times its gradient to the parameters', unless None."""
        batch = pack(documents, self.head.weight.device)
        hidden, tape = self.forward(batch, len(self.layers) if scale is None else checkpointed)
        loss, d_rows = self._loss(hidden[batch.rows], batch, scale)
        if scale is not None:
            grad = torch.zeros_like(hidden).index_copy_(0, batch.rows, d_rows)
            while tape:
                grad = tape.pop()(grad)
            is_tag = self.embedding.ids[:, None] == batch.tokens
            accumulate(self.embedding.rows, is_tag.float(), grad.float())
        return loss

    def forward(self, batch: Pack, checkpointed: int) -> tuple[Tensor, list[Backward]]:
        """The last hidden states, and the backward functions of the layers that led to them."""
        torch._foreach_copy_(self._rounded, self._lora)
        self.embedding.refresh()
        self.head.refresh()
        x = self.embedding.weight[batch.tokens]
        cos, sin = (t[0, :, None] for t in self.decoder.rotary_emb(x, batch.positions[None]))
        sin[..., : sin.shape[-1] // 2].neg_()
        attention = cache(partial(attention_for, batch, x.dtype))
        tape: list[Backward] = []
        for at, layer in enumerate(self.layers):
            run = partial(layer, x, cos, sin, attention(layer.window))
            x, backward = run()
            if at < checkpointed:
                backward = partial(lambda run, dy: run()[1](dy), run)
            tape.append(backward)
        normed, backward = norm(x, self.decoder.norm)
        return normed(), [*tape, backward]

    def _loss(self, hidden: Tensor, batch: Pack, scale: float | None) -> tuple[Tensor, Tensor]:
        """Cross-entropy and its gradient, a few rows at a time."""
        loss, grad = hidden.new_zeros((), dtype=torch.float32), torch.empty_like(hidden)
        size = math.ceil(len(hidden) / math.ceil(len(hidden) / HEAD_ROWS))
        for start in range(0, len(hidden), size):
            rows = slice(start, start + size)
            drawn = batch.targets[rows]
            # Indexing, since `scatter_` on a CPU copies all the logits to fp32 and back.
            targets = torch.arange(len(drawn), device=hidden.device)[:, None], drawn
            copies = (drawn[:, :, None] == drawn[:, None]).sum(-1)
            logits, probs = self._scratch[:, : len(drawn)]
            torch.softmax(torch.mm(hidden[rows], self.head.weight.T, out=logits), -1, out=probs)
            right = probs[targets].float().clamp(min=1e-30)
            # Scaling by the sum in fp32 keeps `right - 1` exact where bf16 would round it to zero.
            wrong = probs.index_put_(targets, probs.new_zeros(())).sum(-1)
            right /= (wrong + (right / copies).sum(-1))[:, None]
            loss -= right.log().mean(-1).sum()
            if scale is not None:
                probs[targets] = (right - copies / drawn.shape[1]).to(probs.dtype)
                grad[rows] = (probs @ self.head.weight).float() * scale
                tags = probs[:, self.head.ids].float() * scale
                accumulate(self.head.rows, tags.T, hidden[rows].float())
        return loss, grad
