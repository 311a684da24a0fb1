"""A command that torchrun or `accelerate launch` has started several times over."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import TYPE_CHECKING

from agent.config import Config, TrainingConfig
from agent.errors import InputError

if TYPE_CHECKING:
    from agent.training.distributed.group import ProcessGroup

_BATCH_KEYS = {"batch_size", "gradient_accumulation", "max_seq_length"}


def is_worker() -> bool:
    return "LOCAL_RANK" in os.environ and os.environ.get("RANK", "0") != "0"


def with_launcher_settings(config: Config) -> Config:
    if os.environ.get("ACCELERATE_USE_DEEPSPEED") == "true":
        settings = config.training.model_copy(update={"deepspeed": True})
        config = config.model_copy(update={"training": settings})
    _check_deepspeed(config.training)
    return config


@contextmanager
def launcher_group(settings: TrainingConfig) -> Iterator["ProcessGroup | None"]:
    """The launcher's processes; None if there is no launcher."""
    if "LOCAL_RANK" not in os.environ:
        yield None
        return
    _check_launcher(settings, int(os.environ.get("WORLD_SIZE", 1)))
    from agent.training.distributed.group import join_group

    with join_group(settings.device) as group:
        batches = group.gather(settings.model_dump(include=_BATCH_KEYS))
        if differing := [rank for rank, batch in enumerate(batches) if batch != batches[0]]:
            raise InputError(
                f"Process 0 has the batch settings {batches[0]}, and process {differing[0]} has "
                f"{batches[differing[0]]}. Give every machine the same config."
            )
        try:
            yield group
        except BaseException:
            group.shut_down(None)
            raise


def _check_deepspeed(settings: TrainingConfig) -> None:
    if settings.deepspeed and settings.optimizer != "adamw":
        raise InputError(
            f"DeepSpeed cannot slice {settings.optimizer}. Set training.optimizer to adamw, or "
            "train without DeepSpeed."
        )
    if settings.deepspeed and not find_spec("deepspeed"):
        raise InputError("DeepSpeed is not installed. Run: pip install 'hldp-agent[deepspeed]'")


def _check_launcher(settings: TrainingConfig, size: int) -> None:
    """What the launcher was told must not say otherwise than the config."""
    if settings.processes not in (None, size):
        raise InputError(
            f"training.processes is {settings.processes}, but the launcher started {size}. "
            "Leave the key out, or start the command without a launcher."
        )
    passes = os.environ.get("ACCELERATE_GRADIENT_ACCUMULATION_STEPS", "auto")
    if passes not in ("auto", "None", "1", str(settings.gradient_accumulation)):
        raise InputError(
            f"The launcher asks for {passes} accumulation steps, and the config does not. Set "
            "training.gradient_accumulation, which counts the passes of all processes together."
        )
    stage = os.environ.get("ACCELERATE_DEEPSPEED_ZERO_STAGE", "2")
    if stage != "2" or os.environ.get("ACCELERATE_DEEPSPEED_CONFIG_FILE", "none") != "none":
        raise InputError(
            "DeepSpeed runs at ZeRO stage 2, with the batch that config.json gives. Leave the "
            "launcher's --zero_stage and --deepspeed_config_file out."
        )
