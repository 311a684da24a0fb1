"""Building the engine of a run, in the same way in each of its processes."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from accelerate.utils import set_seed

from agent.config import TrainingConfig
from agent.model.adapter import attach_adapter
from agent.model.base import release_memory
from agent.model.heap import use_huge_pages
from agent.model.memory import cap_allocator, free_memory
from agent.model.tokenizer import Tokenizer
from agent.training.distributed.group import ProcessGroup
from agent.training.documents import Document
from agent.training.engine import Engine
from agent.training.memory import Footprint


@dataclass(frozen=True)
class EngineConfig:
    """All that a process needs to know of the run."""

    settings: TrainingConfig
    revision: str
    pass_tokens: int
    """The most that is worth putting in one pass."""
    longest: int
    samples: list[list[Document]]
    """What the fast path is checked on."""


def build_engine(
    model: Any,
    tokenizer: Tokenizer,
    engine_config: EngineConfig,
    group: ProcessGroup,
    note: Callable[[str], None],
) -> Engine:
    settings = engine_config.settings
    footprint = Footprint.of(model.config, model.device, settings)
    with group.collective("build_engine", engine_config):
        set_seed(settings.seed)
        alpha = settings.lora_alpha or settings.lora_r
        model = attach_adapter(model, tokenizer, settings.lora_r, alpha)
        cap_allocator(footprint.device)
        memory_plan = footprint.fit(
            engine_config.pass_tokens, engine_config.longest, free_memory(footprint.device)
        )
        engine = Engine(
            model,
            memory_plan,
            footprint.keep_dense,
            note,
            group,
            settings.optimizer,
            settings.deepspeed,
            engine_config.samples,
        )
    release_memory()
    if footprint.device.type == "cpu":
        use_huge_pages(footprint.training(memory_plan, engine_config.longest))
    return engine
