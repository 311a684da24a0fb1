"""From a run's snapshot to its staged adapter."""

from dataclasses import asdict
from pathlib import Path

import torch

from agent.config import Config
from agent.errors import DeadEndError
from agent.model.adapter import attach_adapter, save_adapter
from agent.model.base import load_base, release_memory
from agent.model.files import locate, revision_of
from agent.pipeline.course import Course, design_course
from agent.pipeline.journal import Journal
from agent.pipeline.limits import Limits, Paused
from agent.pipeline.snapshot import read_snapshot
from agent.runs.closing import staged_adapter
from agent.storage import atomic
from agent.training.documents import Document
from agent.training.engine import Engine
from agent.training.feed import Feed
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


def _train(journal: Journal, course: Course, folder: Path, revision: str, limits: Limits) -> None:
    settings, plan, footprint = course.config.training, course.plan, course.footprint
    model = load_base(folder, footprint.device, settings.use_4bit)
    sources = {"native": course.native}

    torch.manual_seed(settings.seed)
    alpha = settings.lora_alpha or settings.lora_r
    model = attach_adapter(model, course.encoder, settings.lora_r, alpha)
    layout = course.layout(free_memory(footprint.device))
    engine = Engine(model, layout, footprint.keep_dense, journal.note)
    first = next(course.native.documents(0)).tokens
    engine.check_fast_path([Document(first[:40]), Document(first[-24:])])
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
        with atomic(staged_adapter(journal.run)) as partial:
            save_adapter(model, course.encoder, partial, settings.model_name, revision)
