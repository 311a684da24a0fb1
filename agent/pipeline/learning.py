"""From a run's snapshot to its staged adapter."""

from contextlib import nullcontext
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

from agent.config import Config
from agent.errors import DeadEndError
from agent.hldp import parse
from agent.model.adapter import save_adapter
from agent.model.base import load_base, release_memory
from agent.model.files import locate, revision_of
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
from agent.training.assembly import Brief, assemble
from agent.training.crew import Crew
from agent.training.documents import Document
from agent.training.feed import Feed, Source
from agent.training.helper import own_crew
from agent.training.loop import Trainer
from agent.training.memory import peak_memory
from agent.training.plan import Plan


def learn(journal: Journal, config: Config, limits: Limits, crew: Crew | None) -> None:
    """`crew` is a launcher's. Without one, the run starts the processes that it needs."""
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
    size = crew.size if crew else config.training.processes or 1
    course = design_course(read_snapshot(run), config, folder, limits.seconds_left(), size, plan)
    run.store("plan", asdict(course.plan))
    try:
        with nullcontext(crew) if crew else own_crew(config.training) as crew:
            _train(journal, course, folder, revision, limits, crew)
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


def _train(
    journal: Journal, course: Course, folder: Path, revision: str, limits: Limits, crew: Crew
) -> None:
    settings, plan, footprint = course.config.training, course.plan, course.footprint
    if thin := course.coverage(plan.expected_tokens):
        journal.note(thin)
    model, tutor, sources = _prepare(journal, course, folder, revision, limits)

    first = course.documents[0].tokens
    sample = [Document(first[:40]), Document(first[-24:])]
    brief = Brief(settings, revision, course.pass_tokens, course.longest, sample)
    engine = assemble(model, course.encoder, brief, crew, journal.note)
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
        processes=crew.size,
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
            save_adapter(engine.model, course.encoder, staged, settings.model_name, revision)
