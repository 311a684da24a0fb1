"""The work between the matmuls, in place where it can be: memory traffic bounds it."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import silu

Backward = Callable[[Tensor], Tensor]


def swiglu(gate: Tensor, up: Tensor) -> Tensor:
    return silu(gate).mul_(up)


def swiglu_backward(gate: Tensor, up: Tensor, gradient_at: Backward) -> tuple[Tensor, Tensor]:
    """`gradient_at` is given the output, computed again, and gives that output's gradient."""
    activated = silu(gate)
    dy = gradient_at(activated * up)
    d_up = activated.mul_(dy)
    return torch.ops.aten.silu_backward(dy.mul_(up), gate), d_up


def norm(x: Tensor, module: Any) -> tuple[Callable[[], Tensor], Backward]:
    """RMS norm. The output comes as a function, since the backward pass needs it again."""
    wide = x.to(torch.float32, copy=True)
    scale = torch.linalg.vector_norm(wide, dim=-1, keepdim=True).square_().div_(x.shape[-1])
    scale = scale.add_(module.variance_epsilon).rsqrt_()
    unit = wide.mul_(scale).to(x.dtype)

    def backward(dy: Tensor) -> Tensor:
        dy = dy * module.weight
        along = (dy * unit).mean(-1, keepdim=True)
        return dy.sub_(unit * along).mul_(scale.to(dy.dtype))

    return lambda: unit * module.weight, backward


def rotate(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    """Rotary positions. `sin` has its first half negated; negating all of it turns back."""
    return x.roll(x.shape[-1] // 2, -1).mul_(sin).addcmul_(x, cos)
