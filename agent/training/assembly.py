"""Building the engine of a run, in the same way in each of its processes."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from accelerate.utils import set_seed

from agent.config import TrainingConfig
from agent.model.adapter import attach_adapter
from agent.model.base import release_memory
from agent.model.heap import use_huge_pages
from agent.model.tokenizer import Encoder
from agent.training.crew import Crew
from agent.training.documents import Document
from agent.training.engine import Engine
from agent.training.memory import Footprint, free_memory


@dataclass(frozen=True)
class Brief:
    """All that a process needs to know of the run."""

    settings: TrainingConfig
    revision: str
    pass_tokens: int
    """The most that is worth putting in one pass."""
    longest: int
    sample: list[Document]
    """What the fast path is checked on."""


def assemble(
    model: Any, encoder: Encoder, brief: Brief, crew: Crew, note: Callable[[str], None]
) -> Engine:
    settings = brief.settings
    footprint = Footprint.of(model.config, model.device, settings)
    with crew.together("assemble", brief):
        set_seed(settings.seed)
        alpha = settings.lora_alpha or settings.lora_r
        model = attach_adapter(model, encoder, settings.lora_r, alpha)
        layout = footprint.fit(brief.pass_tokens, brief.longest, free_memory(footprint.device))
        engine = Engine(model, layout, footprint.keep_dense, note, crew)
        engine.check_fast_path(brief.sample)
        engine.choose_optimizer(settings.optimizer, settings.deepspeed)
    release_memory()
    if footprint.device.type == "cpu":
        use_huge_pages(footprint.training(layout, brief.longest))
    return engine
