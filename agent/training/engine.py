"""One optimizer step, whatever the path, the device and the memory."""

import logging
from collections.abc import Callable, Sequence
from typing import Any

import torch
from accelerate import Accelerator
from accelerate.utils.memory import should_reduce_batch_size as is_out_of_memory
from torch import Tensor

from agent.errors import DeadEndError
from agent.model.adapter import trainable
from agent.model.base import release_memory
from agent.training.documents import Document, passes
from agent.training.fast import FastPath, applies_to
from agent.training.memory import Layout
from agent.training.plain import PlainPath

MAX_GRAD_NORM = 1.0
WEIGHT_DECAY = 0.01
Path = Callable[[Sequence[Document], float | None, int], Tensor]

logger = logging.getLogger(__name__)


class Engine:
    def __init__(
        self, model: Any, layout: Layout, keep_dense: bool, note: Callable[[str], None]
    ) -> None:
        self.model, self.layout, self.note = model, layout, note
        self.plain = PlainPath(model, Accelerator(cpu=model.device.type == "cpu"))
        self.parameters = trainable(model)
        # All gradients are views of one tensor, so that clearing or measuring them is one call.
        sizes = [parameter.numel() for parameter in self.parameters.values()]
        self.gradient = torch.zeros(sum(sizes), device=model.device)
        for parameter, grad in zip(
            self.parameters.values(), self.gradient.split(sizes), strict=True
        ):
            parameter.grad = grad.view_as(parameter)
        lora = [weight for name, weight in self.parameters.items() if "lora_" in name]
        rows = [weight for name, weight in self.parameters.items() if "lora_" not in name]
        # The tags' rows are whole embeddings: decay would pull them to zero, not to the base.
        self.optimizer: Any = torch.optim.AdamW(
            [{"params": lora, "weight_decay": WEIGHT_DECAY}, {"params": rows, "weight_decay": 0.0}],
            betas=(0.9, 0.99),
            fused=True,
        )
        self.path: Path = self.plain
        if applies_to(model.config):
            self.path = FastPath(model, keep_dense)
        else:
            self._fall_back(f"There is no fast path for {model.config.model_type} models")

    def check_fast_path(self, sample: Sequence[Document]) -> None:
        """Compare the fast path with the plain one on a few tokens, and drop it if they differ."""
        if self.path is self.plain:
            return
        # B starts at zero, which would leave half of the backward pass unchecked.
        ups = [p.data for name, p in self.parameters.items() if "lora_B" in name and not p.any()]
        generator = torch.Generator(self.model.device).manual_seed(0)
        for up in ups:
            up.normal_(std=1e-3, generator=generator)
        try:
            self.gradient.zero_()
            expected_loss = self.plain(sample, 1.0, 0).item()
            expected = self.gradient.clone()
            self.gradient.zero_()
            loss = self.path(sample, 1.0, 1).item()
            error = (torch.dist(self.gradient, expected) / expected.norm()).item()
            # Rounding to bf16 alone moves a gradient by several percent.
            if not (abs(loss - expected_loss) <= 0.02 * expected_loss and error <= 0.25):
                self._fall_back(f"The fast path failed its check (gradients {error:.0%} off)")
        except Exception as error:
            logger.debug("The fast path's check raised", exc_info=True)
            if is_out_of_memory(error):  # The plain path is the one that needs more.
                self.note(
                    "There is too little memory to check the fast path against the plain one."
                )
            else:
                self._fall_back(f"The fast path failed its check ({error!r})")
        finally:
            for up in ups:
                up.zero_()

    def _fall_back(self, reason: str) -> None:
        self.path = self.plain
        self.layout = Layout(self.layout.pass_tokens, self.model.config.num_hidden_layers)
        self.note(f"{reason}, so this run uses plain transformers and PEFT, which is slower.")

    def step(self, documents: Sequence[Document], rate: float) -> Tensor:
        """Train on `documents`. Gives their mean loss, or NaN if the step was not applied."""
        loss = self.backward(documents)
        length = torch.linalg.vector_norm(self.gradient)
        sound = torch.isfinite(loss + length)
        for group in self.optimizer.param_groups:
            group["lr"] = rate
        # The fused kernel clips and skips by these two, so the host need not look at either.
        self.optimizer.grad_scale = (length / MAX_GRAD_NORM).clamp_(min=1.0)
        self.optimizer.found_inf = (~sound).float()
        self.optimizer.step()
        return torch.where(sound, loss, torch.nan)

    def backward(self, documents: Sequence[Document]) -> Tensor:
        """The mean loss. Leaves its gradient in the parameters."""
        scale = 1 / sum(document.loss_weight for document in documents)
        while True:
            self.gradient.zero_()
            try:
                return self._sum(documents, scale) * scale
            except RuntimeError as error:
                if not is_out_of_memory(error):
                    raise
            # Outside the handler, whose traceback holds on to the activations.
            self._shrink(max(len(document.tokens) for document in documents))

    def loss(self, documents: Sequence[Document]) -> float:
        """The mean loss, with no training."""
        return self._sum(documents, None).item() / sum(d.loss_weight for d in documents)

    def _sum(self, documents: Sequence[Document], scale: float | None) -> Tensor:
        groups = passes(documents, self.layout.pass_tokens)
        return torch.stack([self.path(g, scale, self.layout.checkpointed) for g in groups]).sum()

    def _shrink(self, longest: int) -> None:
        release_memory()
        layout = self.layout.smaller(longest, self.model.config.num_hidden_layers)
        if layout is None:
            raise DeadEndError(
                f"Out of memory with one document of {longest} tokens. Free some memory, or "
                "lower training.max_seq_length or training.lora_r."
            )
        self.layout = layout
        self.note(
            f"Memory ran out. Going on with {layout.pass_tokens} tokens a pass and "
            f"{layout.checkpointed} checkpointed layers."
        )

    def state_dict(self) -> dict[str, Any]:
        device = self.model.device
        return {
            "parameters": {name: weight.data for name, weight in self.parameters.items()},
            "optimizer": self.optimizer.state_dict(),
            "random": torch.get_rng_state(),
            "cuda_random": torch.cuda.get_rng_state(device) if device.type == "cuda" else None,
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for name, weight in self.parameters.items():
            weight.data.copy_(state["parameters"][name])
        self.optimizer.load_state_dict(state["optimizer"])
        torch.set_rng_state(state["random"])
        if state["cuda_random"] is not None and self.model.device.type == "cuda":
            torch.cuda.set_rng_state(state["cuda_random"], self.model.device)
