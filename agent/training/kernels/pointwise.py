"""The work between the matmuls. Memory traffic bounds it, so a GPU does each piece in one kernel.

The jiterator compiles with NVRTC, which comes with torch. Triton would need a C compiler.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import torch
from torch import Tensor
from torch.cuda import jiterator
from torch.nn.functional import silu

Backward = Callable[[Tensor], Tensor]

_SWIGLU = "template <typename T> T swiglu(T gate, T up) { return gate * up / (1 + exp(-gate)); }"
_SWIGLU_BACKWARD = """template <typename T> void swiglu_backward(
    T gate, T up, T dy, T& d_gate, T& d_up
) {
    T sigmoid = 1 / (1 + exp(-gate));
    d_gate = dy * up * sigmoid * (1 + gate * (1 - sigmoid));
    d_up = dy * gate * sigmoid;
}"""


@cache
def _kernel(code: str, outputs: int) -> Any:
    if outputs == 1:
        return jiterator._create_jit_fn(code)
    return jiterator._create_multi_output_jit_fn(code, outputs)


def swiglu(gate: Tensor, up: Tensor) -> Tensor:
    return _kernel(_SWIGLU, 1)(gate, up) if gate.is_cuda else silu(gate).mul_(up)


def swiglu_backward(gate: Tensor, up: Tensor, gradient_at: Backward) -> tuple[Tensor, Tensor]:
    """`gradient_at` is given the output, computed again, and gives that output's gradient."""
    if gate.is_cuda:
        return _kernel(_SWIGLU_BACKWARD, 2)(gate, up, gradient_at(swiglu(gate, up)))
    activated = silu(gate)
    dy = gradient_at(activated * up)
    d_up = activated.mul_(dy)
    return torch.ops.aten.silu_backward(dy.mul_(up), gate), d_up


def norm(x: Tensor, module: Any) -> tuple[Callable[[], Tensor], Backward]:
    """RMS norm. The output comes as a function, since the backward pass needs it again."""
    if x.is_cuda:
        return _fused_norm(x, module.weight, module.variance_epsilon)
    wide = x.to(torch.float32, copy=True)
    scale = torch.linalg.vector_norm(wide, dim=-1, keepdim=True).square_().div_(x.shape[-1])
    scale = scale.add_(module.variance_epsilon).rsqrt_()
    unit = wide.mul_(scale).to(x.dtype)

    def backward(dy: Tensor) -> Tensor:
        dy = dy * module.weight
        along = (dy * unit).mean(-1, keepdim=True)
        return dy.sub_(unit * along).mul_(scale.to(dy.dtype))

    return lambda: unit * module.weight, backward


def _fused_norm(x: Tensor, weight: Tensor, epsilon: float) -> tuple[Callable[[], Tensor], Backward]:
    aten, shape, scale = torch.ops.aten, x.shape[-1:], None

    def forward() -> Tensor:
        nonlocal scale
        y, scale = aten._fused_rms_norm(x, shape, weight, epsilon)
        return y

    def backward(dy: Tensor) -> Tensor:
        return aten._fused_rms_norm_backward(dy, x, shape, scale, weight, [True, False])[0]

    return forward, backward


def rotate(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    """Rotary positions. `sin` has its first half negated; negating all of it turns back."""
    return x.roll(x.shape[-1] // 2, -1).mul_(sin).addcmul_(x, cos)
