"""Having a local instruction model write questions on the passages."""

import time
from collections.abc import Iterator, Sequence
from contextlib import closing

import numpy as np
from accelerate.utils import set_seed

from agent.errors import AgentError, InputError
from agent.model.base import load_base, release_memory
from agent.model.files import locate
from agent.model.generation import batch_size, chat_parts, generate, read_prefix
from agent.model.tokenizer import Encoder
from agent.pipeline.course import Course
from agent.pipeline.journal import Journal
from agent.pipeline.limits import Limits
from agent.runs.removed import corpus_of
from agent.runs.written import WrittenQuestions
from agent.study import writer
from agent.study.chance import digest
from agent.study.lessons import Written
from agent.study.passages import Passage
from agent.study.syllabus import Syllabus
from agent.study.words import is_chinese
from agent.training.memory import free_memory

TIME_SHARE = 0.3


def writer_name(course: Course) -> str | None:
    chosen, base = course.config.study.writer_model, course.config.training.model_name
    if not course.config.study.enabled:
        return None
    if chosen is not None or course.footprint.device.type == "cpu":
        return chosen or None
    if "instruct" in base.lower():
        return base
    return base.removesuffix("-Base") if base.endswith("-Base") else f"{base}-Instruct"


def written_questions(
    journal: Journal, course: Course, syllabus: Syllabus, limits: Limits
) -> dict[int, Written]:
    """Each passage's questions, from the cache where it has them."""
    name, run = writer_name(course), journal.run
    corpus = corpus_of(run)
    assert corpus
    with closing(WrittenQuestions(course.config.training.output_dir, corpus)) as cache:
        if name is None and cache.is_empty():
            return {}
        worth = [(at, p) for at, p in enumerate(syllabus.passages) if writer.is_worth_writing(p)]
        keys = {at: digest(writer.request(passage)) for at, passage in worth}
        owners = [course.pages[page].identity for page in syllabus.pages]
        cache.keep("passage", set(keys.values()))
        if name is None:
            return {}
        known = cache.by(name)
        missing = [(at, passage) for at, passage in worth if keys[at] not in known]
        # Once training has begun, more questions would change the lessons that a resume replays.
        if missing and not run.checkpoints.exists():
            missing.sort(key=lambda pair: -syllabus.weights[pair[0]])
            stop, left = time.time() + TIME_SHARE * limits.seconds_left(), len(missing)
            journal.progress(0, len(missing))
            for batch in _write(journal, course, name, missing):
                cache.add(name, ((keys[at], owners[at], pairs) for at, pairs in batch))
                left -= len(batch)
                journal.progress(len(missing) - left, len(missing))
                if left and time.time() > stop:
                    journal.note(f"{left} passages wait for the next run's writer.")
                    break
            release_memory()
            known = cache.by(name)
    return {at: known[key] for at, key in keys.items() if key in known}


def _write(
    journal: Journal, course: Course, name: str, passages: Sequence[tuple[int, Passage]]
) -> Iterator[list[tuple[int, Written]]]:
    try:
        folder = locate(name)
    except AgentError as error:
        if course.config.study.writer_model:
            message = str(error).replace("training.model_name", "study.writer_model")
            raise type(error)(message) from None
        journal.note(f"The writer {name} cannot be had, so lessons are made by rule alone.")
        return
    device, encoder = course.footprint.device, Encoder(folder)
    if not encoder.tokenizer.chat_template:
        raise InputError(
            f"{name} has no chat template. Set study.writer_model to an Instruct model."
        )
    # 16-bit weights generate faster, where they fit.
    size = sum(file.stat().st_size for file in folder.glob("*.safetensors"))
    model = load_base(folder, device, use_4bit=2.5 * size > free_memory(device))
    set_seed(course.config.training.seed)
    for chinese in (False, True):
        todo = [(at, p) for at, p in passages if is_chinese(p.text) == chinese]
        if not todo:
            continue
        before, after = chat_parts(encoder, writer.briefing(chinese))
        prefix = read_prefix(model, before)
        size = batch_size(model, len(before) + 100 + writer.REPLY_TOKENS)
        for start in range(0, len(todo), size):
            batch = todo[start : start + size]
            prompts = [np.concatenate([encoder.text(writer.request(p)), after]) for _, p in batch]
            replies = generate(model, encoder, prompts, writer.REPLY_TOKENS, 0.7, prefix)
            yield [
                (at, writer.answered_questions(encoder.decode(reply), passage))
                for (at, passage), reply in zip(batch, replies, strict=True)
            ]
