"""From a run's snapshot to its staged adapter."""

from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

from accelerate.utils import set_seed

from agent.config import Config
from agent.errors import DeadEndError
from agent.hldp import parse
from agent.model.adapter import attach_adapter, save_adapter
from agent.model.base import load_base, release_memory
from agent.model.files import locate, revision_of
from agent.model.heap import use_huge_pages
from agent.pipeline.course import Course, design_course
from agent.pipeline.exam import set_paper
from agent.pipeline.journal import Journal
from agent.pipeline.limits import Limits, Paused
from agent.pipeline.snapshot import read_snapshot
from agent.pipeline.teaching import make_tutor, study_sources
from agent.pipeline.writing import written_questions
from agent.runs.closing import staged_adapter
from agent.storage import atomic
from agent.study.lessons import Tutor
from agent.study.prompt import CHAT_TEMPLATE
from agent.study.syllabus import make_syllabus
from agent.training.documents import Document
from agent.training.engine import Engine
from agent.training.feed import Feed, Source
from agent.training.loop import Trainer
from agent.training.memory import free_memory, peak_memory
from agent.training.plan import Plan


def learn(journal: Journal, config: Config, limits: Limits) -> None:
    run, name = journal.run, config.training.model_name
    if staged_adapter(run).exists():
        return
    revision = (run.load("run") or {})["revision"]
    folder = locate(name, revision)
    if revision_of(name, folder) != revision:
        raise DeadEndError(
            f"The model in {name} has changed since this run began. Start a new run."
        )
    stored = run.load("plan")
    plan = Plan(**stored) if stored else None
    course = design_course(read_snapshot(run), config, folder, limits.seconds_left(), plan)
    run.store("plan", asdict(course.plan))
    try:
        _train(journal, course, folder, revision, limits)
    finally:
        release_memory()


def _prepare(
    journal: Journal, course: Course, folder: Path, revision: str, limits: Limits
) -> tuple[Any, Tutor | None, dict[str, Source]]:
    """The base model, the maker of questions, and what to train on."""
    config, weights = course.config, [page.weight for page in course.pages]
    load = partial(load_base, folder, course.footprint.device, config.training.use_4bit)
    pages_alone = {"native": Source(1.0, course.native(weights))}
    if not (config.study.enabled or config.exam.enabled):
        return load(), None, pages_alone
    journal.stage("lessons")
    syllabus = make_syllabus((parse(page.text) for page in course.pages), weights)
    # The writer comes and goes first, so that the two models never share the GPU.
    written = written_questions(journal, course, syllabus, limits)
    model = load()
    tutor = make_tutor(syllabus, written, model, course)
    if not config.study.enabled:
        return model, tutor, pages_alone
    return model, tutor, study_sources(journal, course, tutor, model, revision)


def _train(journal: Journal, course: Course, folder: Path, revision: str, limits: Limits) -> None:
    settings, plan, footprint = course.config.training, course.plan, course.footprint
    if thin := course.coverage(plan.expected_tokens):
        journal.note(thin)
    model, tutor, sources = _prepare(journal, course, folder, revision, limits)

    set_seed(settings.seed)
    alpha = settings.lora_alpha or settings.lora_r
    model = attach_adapter(model, course.encoder, settings.lora_r, alpha)
    layout = course.layout(free_memory(footprint.device))
    engine = Engine(model, layout, footprint.keep_dense, journal.note)
    first = course.documents[0].tokens
    engine.check_fast_path([Document(first[:40]), Document(first[-24:])])
    release_memory()
    if footprint.device.type == "cpu":
        use_huge_pages(footprint.training(layout, course.longest))
    feed = Feed(sources, plan.step_tokens)
    trainer = Trainer(
        engine, feed, plan, journal.run.checkpoints, settings.save_steps, journal.emit
    )

    journal.emit(
        "plan",
        total_steps=trainer.at.total_steps,
        step_tokens=plan.step_tokens,
        learning_rate=plan.learning_rate,
        device=str(footprint.device),
        shares={name: source.share for name, source in sources.items()},
        **asdict(engine.layout),
    )
    journal.stage("training")
    # Saving and the exam come out of the same time.
    deadline = limits.deadline - min(600.0, 0.1 * limits.seconds_left())
    with limits.deferring():
        if reason := trainer.train(deadline, limits.signalled):
            raise Paused(reason)
        journal.emit("trained", tokens=feed.tokens, peak_memory=peak_memory(footprint.device))
        if not all(weight.isfinite().all() for weight in engine.parameters.values()):
            raise DeadEndError("The adapter is not finite. Lower training.learning_rate.")
        if trainer.at.total_steps < plan.total_steps:
            journal.note(f"To end in time, the run was cut from {plan.total_steps} steps.")
        if course.validation:
            journal.emit("validation", loss=engine.loss(course.validation), pages=course.held_out)
        if tutor:
            identities = [page.identity for page in course.pages]
            set_paper(journal.run, tutor, identities, plan.expected_tokens)
        opening = "{{- bos_token }}" * len(course.encoder.start)
        course.encoder.tokenizer.chat_template = opening + CHAT_TEMPLATE
        with atomic(staged_adapter(journal.run)) as staged:
            save_adapter(model, course.encoder, staged, settings.model_name, revision)
