"""From a run's snapshot to its staged adapter."""

from contextlib import nullcontext
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

from agent.config import Config
from agent.errors import DeadEndError
from agent.exam.examiner import store_exam_set
from agent.exam.questions import owners_questions
from agent.hldp import parse
from agent.lessons.mixture import make_sampler, study_sources
from agent.lessons.passage_set import make_passage_set
from agent.lessons.question_generation import written_questions
from agent.lessons.sampler import LessonSampler
from agent.lessons.setup import TrainingSetup, make_setup
from agent.model.adapter import save_adapter
from agent.model.base import load_base, release_memory
from agent.model.files import locate, revision_of
from agent.model.memory import peak_memory
from agent.model.prompt import CHAT_TEMPLATE
from agent.runs.event_log import EventLog
from agent.runs.finalize import staged_adapter
from agent.runs.snapshot import read_snapshot
from agent.runs.stopping import Paused, StopConditions
from agent.storage import atomic
from agent.training.build import EngineConfig, build_engine
from agent.training.dataloader import DataLoader, Source
from agent.training.distributed.group import ProcessGroup
from agent.training.distributed.worker import start_workers
from agent.training.documents import Document
from agent.training.loop import Trainer
from agent.training.plan import Plan


def train_adapter(
    log: EventLog, config: Config, stop: StopConditions, group: ProcessGroup | None
) -> None:
    """`group` is a launcher's. Without one, the run starts the processes that it needs."""
    run, name = log.run, config.training.model_name
    if staged_adapter(run).exists():
        return
    revision = run.record().revision
    folder = locate(name, revision, progress=log.progress)
    if revision_of(name, folder) != revision:
        raise DeadEndError(
            f"The model in {name} has changed since this run began. Start a new run."
        )
    stored = run.load("plan")
    plan = Plan(**stored) if stored else None
    size = group.size if group else config.training.processes or 1
    reserved = [own.question for own in owners_questions(config)]
    setup = make_setup(
        read_snapshot(run), config, folder, stop.seconds_left(), size, plan, reserved
    )
    run.store("plan", asdict(setup.plan))
    try:
        with nullcontext(group) if group else start_workers(config.training) as group:
            _train(log, setup, folder, revision, stop, group)
    finally:
        release_memory()


def _prepare(
    log: EventLog, setup: TrainingSetup, folder: Path, stop: StopConditions
) -> tuple[TrainingSetup, Any, LessonSampler | None, dict[str, Source]]:
    """The setup after the writer, the base model, the lesson sampler, and what to train on."""
    config, weights = setup.config, [page.weight for page in setup.pages]
    load = partial(load_base, folder, setup.footprint.device, config.training.use_4bit)
    pages_alone = {"native": Source(1.0, setup.native(weights))}
    if not (config.study.enabled or config.exam.enabled):
        return setup, load(), None, pages_alone
    log.stage("lessons")
    passage_set = make_passage_set((parse(page.text) for page in setup.pages), weights)
    # The writer comes and goes first, so that the two models never share the GPU.
    written = written_questions(log, setup, passage_set, stop)
    if written and not log.run.checkpoints.exists():  # It may have taken hours.
        setup = replace(setup, plan=setup.plan.within(setup.speed * stop.seconds_left()))
        log.run.store("plan", asdict(setup.plan))
    model = load()
    sampler = make_sampler(passage_set, written, model, setup)
    if not config.study.enabled:
        return setup, model, sampler, pages_alone
    return setup, model, sampler, study_sources(log, setup, sampler, model)


def _train(
    log: EventLog,
    setup: TrainingSetup,
    folder: Path,
    revision: str,
    stop: StopConditions,
    group: ProcessGroup,
) -> None:
    setup, model, sampler, sources = _prepare(log, setup, folder, stop)
    settings, plan, footprint = setup.config.training, setup.plan, setup.footprint
    if thin := setup.coverage(plan.expected_tokens):
        log.note(thin)

    pages = [document.tokens for document in setup.documents[:3]]
    samples = [[Document(tokens[:40]), Document(tokens[-24:])] for tokens in pages]
    engine_config = EngineConfig(settings, revision, setup.pass_tokens, setup.longest, samples)
    engine = build_engine(model, setup.tokenizer, engine_config, group, log.note)
    loader = DataLoader(sources, plan.step_tokens)
    trainer = Trainer(engine, loader, plan, log.run.checkpoints, settings.save_steps, log.emit)

    log.emit(
        "plan",
        total_steps=trainer.at.total_steps,
        step_tokens=plan.step_tokens,
        learning_rate=plan.learning_rate,
        device=str(footprint.device),
        processes=group.size,
        shares={name: source.share for name, source in sources.items()},
        fast_path_error=engine.fast_path_error,
        **asdict(engine.memory_plan),
    )
    log.stage("training")
    # Saving and the exam come out of the same time.
    deadline = stop.deadline - min(600.0, 0.1 * stop.seconds_left())
    with stop.deferring():
        if reason := trainer.train(deadline, stop.signalled):
            raise Paused(reason)
        log.emit("trained", tokens=loader.tokens, peak_memory=peak_memory(footprint.device))
        if not all(weight.isfinite().all() for weight in engine.parameters.values()):
            raise DeadEndError("The adapter is not finite. Lower training.learning_rate.")
        if trainer.at.total_steps < plan.total_steps:
            log.note(f"To end in time, the run was cut from {plan.total_steps} steps.")
        if setup.validation:
            log.emit("validation", loss=engine.loss(setup.validation), pages=setup.held_out)
        if sampler:
            identities = [page.identity for page in setup.pages]
            store_exam_set(log.run, sampler, identities, plan.expected_tokens)
        opening = "{{- bos_token }}" * len(setup.tokenizer.start)
        setup.tokenizer.hf.chat_template = opening + CHAT_TEMPLATE
        with atomic(staged_adapter(log.run)) as staged:
            save_adapter(engine.model, setup.tokenizer, staged, settings.model_name, revision)
