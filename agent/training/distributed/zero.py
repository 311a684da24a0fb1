"""DeepSpeed's ZeRO-2, in which each process keeps and steps one slice of AdamW's state."""

import warnings
from collections.abc import Mapping
from importlib import import_module
from typing import Any

import deepspeed
import torch
from deepspeed import utils as shards
from torch.nn import Parameter, ParameterList

from agent.training.distributed.group import ProcessGroup
from agent.training.optimizers import MAX_GRAD_NORM, adamw, parameter_groups

# On a CPU it would compile a shared-memory kernel that only inference uses.
# As an attribute, `deepspeed.comm.torch` is torch itself.
vars(import_module("deepspeed.comm.torch"))["build_shm_op"] = lambda: None

_MOMENTS = ("exp_avg", "exp_avg_sq")
_SETTINGS = {
    "train_micro_batch_size_per_gpu": 1,  # It is given one gradient a step, however that was made.
    "gradient_clipping": MAX_GRAD_NORM,
    "zero_optimization": {"stage": 2, "reduce_bucket_size": 2**24, "allgather_bucket_size": 2**24},
}


class Sharded:
    """DeepSpeed sees the adapter alone, so the base model stays in 4 bits, on the fast path."""

    def __init__(self, parameters: Mapping[str, Parameter], group: ProcessGroup) -> None:
        self._weights, self._group = list(parameters.values()), group
        self._gradients: list[Any] = [weight.grad for weight in self._weights]
        self._adamw = adamw(parameter_groups(parameters))
        with group.communicating():
            self._engine = deepspeed.initialize(
                model=ParameterList(self._weights), optimizer=self._adamw, config=_SETTINGS
            )[0]
        # ZeRO looks up every group's state as soon as it has stepped the first, so all must exist.
        for param_group in self._adamw.param_groups:
            (piece,) = param_group["params"]
            moments = {name: torch.zeros_like(piece) for name in _MOMENTS}
            self._adamw.state[piece] = {"step": piece.new_zeros(()), **moments}
        self._attach()

    def _attach(self) -> None:
        for weight, gradient in zip(self._weights, self._gradients, strict=True):
            weight.grad = gradient

    def step(self, rate: float) -> None:
        for weight in self._weights:
            weight.grad = None
        # ZeRO takes gradients from autograd, and averages them. This sum has ours for its own.
        pairs = zip(self._weights, self._gradients, strict=True)
        stand_in = torch.stack([(weight * gradient).sum() for weight, gradient in pairs]).sum()
        for param_group in self._adamw.param_groups:
            param_group["lr"] = rate
        with (
            self._group.communicating(),
            warnings.catch_warnings(action="ignore", category=FutureWarning),
        ):
            self._engine.backward(stand_in * self._group.size)
            self._engine.step()
        self._attach()

    def state_dict(self) -> dict[str, Any]:
        """Whole, not in slices, so that another number of processes can load it."""
        with self._group.communicating():
            moments = {
                name: [shards.safe_get_full_optimizer_state(w, name).cpu() for w in self._weights]
                for name in _MOMENTS
            }
        return {"step": next(iter(self._adamw.state.values()))["step"].item(), **moments}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for weight in self._weights:  # ZeRO steps a copy of its own.
            shards.safe_set_full_fp32_param(weight, weight.data)
        self.step(0.0)  # Only then can ZeRO find a weight's part of the state.
        for own in self._adamw.state.values():
            own["step"].fill_(state["step"])
        for at, weight in enumerate(self._weights):
            for name in _MOMENTS:
                shards.safe_set_full_optimizer_state(
                    weight, state[name][at].to(weight.device), name
                )
