"""hldp-agent: turn a Notion workspace into a private model that knows it."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from agent.config import Config
    from agent.pipeline.result import ProgressCallback, TrainResult

# Else torch runs some GPU operators through Triton, which needs a C compiler.
os.environ.setdefault("TORCH_DISABLE_NATIVE_JIT", "1")


def train(
    corpus: str | Path,
    config: Config | Mapping[str, Any] | str | Path | None = None,
    progress_callback: ProgressCallback | None = None,
    *,
    resume: bool = False,
    fresh: bool = False,
    promote: bool = False,
) -> TrainResult:
    """Train on the pages below `corpus`, as the `train` command does.

    `config` is a file, or its contents as a dict; None reads ./config.json if there is one.
    `progress_callback(step, loss, total_steps, info)` is called after each optimizer step.
    Bad input and a busy output folder raise `agent.errors.AgentError`.
    """
    from agent.config import Config, load_config, make_config
    from agent.pipeline.privacy import private_project
    from agent.pipeline.result import calling
    from agent.pipeline.run import RunOptions, run_pipeline

    if isinstance(config, Mapping):
        config = make_config(config)
    elif not isinstance(config, Config):
        config = load_config(Path(config) if config else None)
    listeners = [calling(progress_callback)] if progress_callback else []
    options = RunOptions(Path(corpus), resume=resume, fresh=fresh, promote=promote)
    with private_project(config):
        return run_pipeline(config, options, listeners)
