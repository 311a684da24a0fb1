"""Having a local instruction model write questions on the passages."""

import time
from collections.abc import Iterator, Sequence
from contextlib import closing

import numpy as np
import torch
from accelerate.utils import set_seed

from agent.config import Config
from agent.errors import AgentError, InputError
from agent.hashing import digest
from agent.lessons import writer_prompt
from agent.lessons.passage_set import PassageSet
from agent.lessons.passages import Passage
from agent.lessons.sampler import Written
from agent.lessons.setup import TrainingSetup
from agent.lessons.writer_prompt import REPLY_TOKENS
from agent.model.base import load_base, release_memory
from agent.model.files import locate
from agent.model.generation import chat_parts, generate, read_prefix
from agent.model.memory import batch_size, free_memory
from agent.model.prompt import instruct_sibling
from agent.model.tokenizer import Tokenizer
from agent.runs.event_log import EventLog
from agent.runs.question_cache import QuestionCache
from agent.runs.stopping import StopConditions
from agent.words import is_chinese

TIME_SHARE = 0.3


def writer_name(config: Config, device: torch.device) -> str | None:
    chosen = config.study.writer_model
    if not config.study.enabled:
        return None
    if chosen is not None or device.type == "cpu":
        return chosen or None
    return instruct_sibling(config.training.model_name)


def written_questions(
    log: EventLog, setup: TrainingSetup, passage_set: PassageSet, stop: StopConditions
) -> dict[int, Written]:
    """Each passage's questions, from the cache where it has them."""
    name, run = writer_name(setup.config, setup.footprint.device), log.run
    corpus = run.corpus
    assert corpus
    with closing(QuestionCache(setup.config.training.output_dir, corpus)) as cache:
        if name is None and cache.is_empty():
            return {}
        worth = [
            (at, p)
            for at, p in enumerate(passage_set.passages)
            if writer_prompt.is_worth_writing(p)
        ]
        keys = {at: digest(writer_prompt.request(passage)) for at, passage in worth}
        owners = [setup.pages[page].identity for page in passage_set.pages]
        cache.keep("passage", set(keys.values()))
        if name is None:
            return {}
        known = cache.by(name)
        missing = [(at, passage) for at, passage in worth if keys[at] not in known]
        # Once training has begun, more questions would change the lessons that a resume replays.
        if missing and not run.checkpoints.exists():
            missing.sort(key=lambda pair: -passage_set.weights[pair[0]])
            deadline, left = time.time() + TIME_SHARE * stop.seconds_left(), len(missing)
            for batch in _write(log, setup, name, missing):
                cache.add(name, ((keys[at], owners[at], pairs) for at, pairs in batch))
                left -= len(batch)
                log.progress(len(missing) - left, len(missing))
                if left and time.time() > deadline:
                    log.note(f"{left} passages wait for the next run's writer.")
                    break
            release_memory()
            known = cache.by(name)
    return {at: known[key] for at, key in keys.items() if key in known}


def _write(
    log: EventLog, setup: TrainingSetup, name: str, passages: Sequence[tuple[int, Passage]]
) -> Iterator[list[tuple[int, Written]]]:
    try:
        folder = locate(name, key="study.writer_model", progress=log.progress)
    except AgentError:
        if setup.config.study.writer_model:
            raise
        log.note(f"The writer {name} cannot be had, so lessons are made by rule alone.")
        return
    device, tokenizer = setup.footprint.device, Tokenizer(folder)
    if not tokenizer.hf.chat_template:
        raise InputError(
            f"{name} has no chat template. Set study.writer_model to an Instruct model."
        )
    # 16-bit weights generate faster, where they fit.
    size = sum(file.stat().st_size for file in folder.glob("*.safetensors"))
    model = load_base(folder, device, use_4bit=2.5 * size > free_memory(device))
    log.progress(0, len(passages))
    set_seed(setup.config.training.seed)
    for chinese in (False, True):
        todo = [(at, p) for at, p in passages if is_chinese(p.text) == chinese]
        if not todo:
            continue
        before, after = chat_parts(tokenizer, writer_prompt.example_chat(chinese))
        prefix = read_prefix(model, before)
        size = batch_size(model, len(before) + 100 + REPLY_TOKENS)
        while batch := todo[:size]:
            prompts = [
                np.concatenate([tokenizer.text(writer_prompt.request(p)), after]) for _, p in batch
            ]
            try:
                replies = generate(model, tokenizer, prompts, REPLY_TOKENS, 0.7, prefix)
            except torch.OutOfMemoryError:  # Passages that are much longer than most.
                if size == 1:
                    raise
                size //= 2
                continue
            del todo[:size]
            yield [
                (at, writer_prompt.answered_questions(tokenizer.decode(reply), passage))
                for (at, passage), reply in zip(batch, replies, strict=True)
            ]
