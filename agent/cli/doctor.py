"""What `doctor` checks. Each finding that is not `ok` says what to fix."""

import asyncio
import os
import time
from collections.abc import Callable, Iterator
from datetime import datetime
from functools import partial
from operator import attrgetter
from pathlib import Path
from typing import Literal, NamedTuple

from agent.config import Config
from agent.corpus.listing import list_files
from agent.daemon.machine import disk_shortage, free_disk, gpu_in_use, read_gpu, size
from agent.daemon.schedule import Schedule
from agent.daemon.web import checked_address
from agent.errors import AgentError
from agent.model.files import cached, locate
from agent.model.prompt import instruct_sibling
from agent.sources.notion.api import sees_a_page
from agent.storage import explain, nearest_existing

Level = Literal["ok", "warning", "error"]
Answer = tuple[Level, str]
Name = str | Literal[False] | None


class Finding(NamedTuple):
    check: str
    level: Level
    message: str


def examine(config: Config, fetch: bool = False) -> Iterator[Finding]:
    """The quick checks come first; those from `gpu` on load torch. `fetch` downloads the models."""
    checks: dict[str, Callable[[Config], Answer]] = {
        "config": _config,
        "notion": _notion,
        "corpus": _corpus,
        "disk": _disk,
        "model": partial(_configured_model, "training.model_name", fetch),
        "embedding": partial(_configured_model, "answer.embedding_model", fetch),
        "reranker": partial(_configured_model, "answer.reranker_model", fetch),
        "reader": partial(_configured_model, "answer.reader_model", fetch),
        "gpu": _gpu,
        "memory": _memory,
        "writer": partial(_writer, fetch),
        "chat": partial(_chat, fetch),
    }
    for name, check in checks.items():
        try:
            yield Finding(name, *check(config))
        except AgentError as error:
            yield Finding(name, "error", str(error))
        except OSError as error:
            yield Finding(name, "error", explain(error))


def _config(config: Config) -> Answer:
    checked_address(config)
    schedule = Schedule(config.schedule)
    slot = schedule.next_slot(time.time())
    if slot is None:
        return "error", "schedule.cron names a day that never comes. Change it."
    when = datetime.fromtimestamp(slot, schedule.zone)
    return "ok", f"Valid. The next slot is {when:%a %d %b %H:%M} in {schedule.zone}."


def _notion(config: Config) -> Answer:
    token = config.secret("NOTION_TOKEN")
    if not token:
        return (
            "warning",
            "NOTION_TOKEN is not set, so nothing is synced. `init` says how to get one.",
        )
    if not asyncio.run(sees_a_page(config.notion, token)):
        return "warning", "The token works, but sees no page. Connect the integration to a page."
    return "ok", "The token works, and pages are shared with it."


def _corpus(config: Config) -> Answer:
    folder = config.corpus.dir
    if count := len(list_files(folder, config)) if folder.is_dir() else 0:
        return "ok", f"{count:,} page{'s' * (count > 1)} in {folder}."
    level: Level = "warning" if config.secret("NOTION_TOKEN") else "error"
    return level, f"{folder} holds no page yet. `sync` or `import PATH` fills it."


def _disk(config: Config) -> Answer:
    output = config.training.output_dir
    nearest = nearest_existing(output)
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        return "error", f"{nearest} is not a folder that you can write. Change training.output_dir."
    if shortage := disk_shortage(output):
        return "error", shortage
    return "ok", f"{size(free_disk(output))} free for {output}."


def _model(name: Name, key: str, fetch: bool) -> Answer:
    if not name:
        return "ok", f"None is used; {key} can name one."
    if cached(name):
        return "ok", f"{name} is on this machine."
    locate(name, weights=fetch or Path(name).is_absolute(), key=key)
    if fetch:
        return "ok", f"{name} is now on this machine."
    return "warning", f"{name} is downloaded when first needed. `doctor --fetch` does it now."


def _configured_model(key: str, fetch: bool, config: Config) -> Answer:
    return _model(attrgetter(key)(config), key, fetch)


def _writer(fetch: bool, config: Config) -> Answer:
    from agent.lessons.question_generation import writer_name
    from agent.model.base import pick_device

    name = writer_name(config, pick_device(config.training.device))
    without = "lessons are made by rule alone" if config.study.writer_model is None else None
    return _optional_model(name, "study.writer_model", fetch, without)


def _chat(fetch: bool, config: Config) -> Answer:
    from agent.model.base import pick_device

    name, without = config.answer.model, None
    if config.answer.base_url:
        return "ok", "The server at answer.base_url writes the answers. It was not asked."
    if name is None and pick_device(config.training.device).type == "cuda":
        name, without = instruct_sibling(config.training.model_name), "answers are quoted"
    return _optional_model(name, "answer.model", fetch, without)


def _optional_model(name: Name, key: str, fetch: bool, without: str | None) -> Answer:
    """`without` is what happens if an automatic choice cannot be had."""
    try:
        return _model(name, key, fetch)
    except AgentError as error:
        if not without:
            raise
        return "warning", f"{error} Until then, {without}."


def _gpu(config: Config) -> Answer:
    from agent.model.base import pick_device

    gpu = read_gpu(config.training.device)
    if pick_device(config.training.device).type == "cuda":
        if busy := gpu_in_use(gpu):
            return "warning", f"{busy} A scheduled run would wait for it."
        return "ok", f"{gpu.name}, {size(gpu.memory_total)}." if gpu else "CUDA works."
    if config.training.device == "cpu":
        return "ok", "Not used: training.device is cpu."
    return (
        "warning",
        "None found. A CPU suits small models only, such as HuggingFaceTB/SmolLM2-135M.",
    )


def _memory(config: Config) -> Answer:
    settings = config.training
    if not (model := cached(settings.model_name, weights=False)):
        return "warning", "Not checked, as the model's size is unknown. Mend the model first."
    from agent.model.base import load_model_config, pick_device
    from agent.model.memory import free_memory
    from agent.training.memory import Footprint

    device, longest = pick_device(settings.device), settings.max_seq_length
    footprint = Footprint.of(load_model_config(model), device, settings)
    leanest = footprint.fit(longest, longest, free=0)
    needed, free = footprint.weights() + footprint.training(leanest, longest), free_memory(device)
    figures = f"Training needs at least {size(needed)} on {device}, and {size(free)} is free."
    if needed > free:
        advice = "Lower training.max_seq_length or training.lora_r, or take a smaller model."
        return "error", f"{figures} {advice}"
    return "ok", figures
