"""A decoder layer with its backward pass written out.

Each piece returns its output and a function from that output's gradient to its input's. Autograd
would keep twice the activations, and could not work in place.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import linear

from agent.model.base import dense_weight
from agent.training.kernels.attention import Attention
from agent.training.kernels.pointwise import Backward, norm, rotate, swiglu, swiglu_backward


def accumulate(parameter: Tensor, left: Tensor, right: Tensor) -> None:
    """Add a matrix product to a parameter's gradient, which is fp32."""
    assert parameter.grad is not None
    grad = left @ right
    # A CPU adds mixed types one element at a time.
    parameter.grad.add_(grad if grad.is_cuda else grad.float())


class Projection:
    """A frozen matrix plus its LoRA. The two are never summed: bf16 would round updates away."""

    def __init__(self, module: Any, dtype: torch.dtype, keep_dense: bool) -> None:
        self.base, self.scale = module.base_layer, module.scaling["default"]
        self.a, self.b = module.lora_A["default"].weight, module.lora_B["default"].weight
        self.rounded = [torch.empty_like(weight, dtype=dtype) for weight in (self.a, self.b)]
        """A and B in the type that is computed in. The fast path fills them for each pass."""
        self.weight = dense_weight(self.base, keep_dense)

    def _scaled(self, low: Tensor) -> Tensor:
        return low if self.scale == 1 else low.mul_(self.scale)

    def __call__(self, x: Tensor) -> tuple[Tensor, Callable[..., Tensor]]:
        a, b = self.rounded
        low = self._scaled(linear(x, a))
        y = linear(x, self.weight(), self.base.bias).addmm_(low, b.T)

        def backward(dy: Tensor, x: Tensor, dx: Tensor | None = None) -> Tensor:
            """Is given `x` again, which is cheaper to recompute than to keep. Adds to `dx`."""
            d_low = self._scaled(dy @ b)
            accumulate(self.a, d_low.T, x)
            accumulate(self.b, dy.T, low)
            dx = dy @ self.weight() if dx is None else dx.addmm_(dy, self.weight())
            return dx.addmm_(d_low, a)

        return y, backward


class Layer:
    """A layer of Qwen2, Qwen3, Llama or Mistral."""

    def __init__(self, module: Any, dtype: torch.dtype, keep_dense: bool) -> None:
        self.module, attention, mlp = module, module.self_attn, module.mlp
        parts = [getattr(attention, f"{name}_proj") for name in "qkvo"]
        parts += [mlp.gate_proj, mlp.up_proj, mlp.down_proj]
        self.projections = [Projection(part, dtype, keep_dense) for part in parts]
        self.q, self.k, self.v, self.o, self.gate, self.up, self.down = self.projections
        # Qwen sets the window by layer, Mistral for the whole model.
        whole = getattr(attention.config, "sliding_window", None)
        self.window: int | None = getattr(attention, "sliding_window", whole)

    def __call__(
        self, x: Tensor, cos: Tensor, sin: Tensor, attend: Attention
    ) -> tuple[Tensor, Backward]:
        x, attention_back = self._attention(x, cos, sin, attend)
        x, mlp_back = self._mlp(x)
        return x, lambda dy: attention_back(mlp_back(dy))

    def _attention(
        self, x: Tensor, cos: Tensor, sin: Tensor, attend: Attention
    ) -> tuple[Tensor, Backward]:
        attention = self.module.self_attn
        heads = (len(x), -1, attention.head_dim)
        normed, norm_back = norm(x, self.module.input_layernorm)
        h = normed()
        (q, q_back), (k, k_back), (v, v_back) = self.q(h), self.k(h), self.v(h)
        q, k, v = q.view(heads), k.view(heads), v.view(heads)
        if head_norms := hasattr(attention, "q_norm"):
            q_normed, q_norm_back = norm(q, attention.q_norm)
            k_normed, k_norm_back = norm(k, attention.k_norm)
            q, k = q_normed(), k_normed()
        mixed, attend_back = attend(rotate(q, cos, sin), rotate(k, cos, sin), v)
        y, o_back = self.o(mixed.flatten(1))

        def backward(dy: Tensor) -> Tensor:
            dq, dk, dv = attend_back(o_back(dy, mixed.flatten(1)).view(heads))
            dq, dk = rotate(dq, cos, -sin), rotate(dk, cos, -sin)
            if head_norms:
                dq, dk = q_norm_back(dq), k_norm_back(dk)
            h = normed()
            dh = v_back(dv.flatten(1), h, k_back(dk.flatten(1), h, q_back(dq.flatten(1), h)))
            return norm_back(dh).add_(dy)

        return y.add_(x), backward

    def _mlp(self, x: Tensor) -> tuple[Tensor, Backward]:
        normed, norm_back = norm(x, self.module.post_attention_layernorm)
        h = normed()
        (gate, gate_back), (up, up_back) = self.gate(h), self.up(h)
        y, down_back = self.down(swiglu(gate, up))

        def backward(dy: Tensor) -> Tensor:
            d_gate, d_up = swiglu_backward(gate, up, lambda inner: down_back(dy, inner))
            h = normed()
            return norm_back(up_back(d_up, h, gate_back(d_gate, h))).add_(dy)

        return y.add_(x), backward
