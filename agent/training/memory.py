"""How much memory a run needs, and the plan that fits in what is free."""

import math
from dataclasses import dataclass, replace
from typing import Any

import torch

from agent.config import OptimizerName, TrainingConfig
from agent.model.base import compute_dtype
from agent.model.memory import GIB, head_size
from agent.training.kernels.attention import BLOCK, has_flash
from agent.training.kernels.fast import HEAD_ROWS
from agent.training.optimizers import STATE_BYTES


@dataclass(frozen=True)
class MemoryPlan:
    """How a step is cut up. It changes speed and memory, never the result."""

    pass_tokens: int
    checkpointed: int = 0
    """How many layers are computed twice, so that their activations need not be kept."""

    def smaller(self, longest: int, layers: int) -> "MemoryPlan | None":
        """The next plan to try, cheapest loss of speed first."""
        if self.pass_tokens > longest:
            return replace(self, pass_tokens=max(longest, self.pass_tokens // 2))
        if self.checkpointed < layers:
            return replace(self, checkpointed=min(layers, self.checkpointed + max(1, layers // 9)))
        return None


@dataclass(frozen=True)
class Footprint:
    """A model's memory, worked out from its config alone."""

    model_config: Any
    device: torch.device
    dtype: torch.dtype
    use_4bit: bool
    rank: int
    optimizer: OptimizerName = "adamw"

    @classmethod
    def of(cls, model_config: Any, device: torch.device, settings: TrainingConfig) -> "Footprint":
        dtype = compute_dtype(device)
        return cls(
            model_config, device, dtype, settings.use_4bit, settings.lora_r, settings.optimizer
        )

    def _widths(self) -> tuple[int, int, int, int]:
        model_config = self.model_config
        head = head_size(model_config)
        queries, keys = (
            head * model_config.num_attention_heads,
            head * model_config.num_key_value_heads,
        )
        return model_config.hidden_size, model_config.intermediate_size, queries, keys

    @property
    def frozen_parameters(self) -> int:
        hidden, inner, queries, keys = self._widths()
        return self.model_config.num_hidden_layers * hidden * (2 * queries + 2 * keys + 3 * inner)

    @property
    def lora_parameters(self) -> int:
        hidden, inner, queries, keys = self._widths()
        sides = 7 * hidden + 2 * queries + 2 * keys + 3 * inner
        return self.model_config.num_hidden_layers * self.rank * sides

    @property
    def flop_per_token(self) -> int:
        """Of the weights' matmuls, forward and backward. Attention is not counted."""
        head = self.model_config.vocab_size * self.model_config.hidden_size
        return 4 * (self.frozen_parameters + head) + 6 * self.lora_parameters

    @property
    def keep_dense(self) -> bool:
        """Dequantizing once pays on a CPU, while the copy is small."""
        return self.device.type == "cpu" and self.frozen_parameters * self.dtype.itemsize < GIB

    def weights(self) -> int:
        size = self.dtype.itemsize
        tables = self.model_config.vocab_size * self.model_config.hidden_size * size
        each = 0.52 + (size if self.keep_dense else 1 / 16) if self.use_4bit else size
        return int(
            tables * (2 - self.model_config.tie_word_embeddings) + self.frozen_parameters * each
        )

    def training(self, memory_plan: MemoryPlan, longest: int) -> int:
        """What training adds to the frozen weights, with documents of up to `longest` tokens."""
        hidden, inner, queries, keys = self._widths()
        kept = 2 * hidden + 2 * inner + 2 * queries + 2 * keys + 7 * self.rank
        if not has_flash(self.device, self.dtype):
            kept += self.model_config.num_attention_heads * (longest + BLOCK) // 2
        if self.model_config.model_type == "qwen3":
            kept += queries + keys
        whole = max(1, self.model_config.num_hidden_layers - memory_plan.checkpointed)
        token = whole * kept + memory_plan.checkpointed * hidden + 4 * inner + 6 * hidden
        scratch = 2 * HEAD_ROWS * self.model_config.vocab_size + hidden * inner
        values = max(memory_plan.pass_tokens, longest) * token + scratch + self.lora_parameters
        each = 8 + STATE_BYTES[self.optimizer]  # The adapter and its gradient are fp32.
        return values * self.dtype.itemsize + each * self.lora_parameters

    def fit(self, pass_tokens: int, longest: int, free: int) -> MemoryPlan:
        """The fastest plan whose training fits in `free` bytes, or else the smallest."""
        memory_plan = MemoryPlan(max(pass_tokens, longest))
        while self.training(memory_plan, longest) > 0.85 * free:
            if not (smaller := memory_plan.smaller(longest, self.model_config.num_hidden_layers)):
                break
            memory_plan = smaller
        return memory_plan


def best_pass_tokens(device: torch.device, step_tokens: int, longest: int) -> int:
    """Enough to fill a GPU; on a CPU, few enough to stay in its cache."""
    # A batch may run a document over its size, which should not cost one more pass.
    batch = step_tokens + longest
    if device.type == "cpu":
        return min(1024, batch)
    return math.ceil(batch / math.ceil(step_tokens / 4096))
