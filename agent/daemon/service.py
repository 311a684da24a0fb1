"""`serve`: the scheduler, the worker and the dashboard, started and stopped together."""

import logging
import os
import signal
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from datetime import UTC
from typing import Any

from apscheduler.schedulers.background import BackgroundScheduler

from agent.daemon import limits
from agent.daemon.agenda import Agenda
from agent.daemon.desk import Desk
from agent.daemon.machine import read_gpu
from agent.daemon.night import work
from agent.daemon.report import Report
from agent.daemon.schedule import Schedule
from agent.daemon.settings import Settings
from agent.daemon.state import folder, heartbeat_file
from agent.daemon.web import checked_address, serving
from agent.daemon.webhook import deliver, news
from agent.runs.events import HEARTBEAT_SECONDS, heartbeat
from agent.storage import locked

log = logging.getLogger(__name__)


@contextmanager
def running(settings: Settings) -> Iterator[str]:
    """Run the daemon, and yield its dashboard's URL. Leaving the block checkpoints any run.

    If the worker meets a fault of ours, the process is sent SIGTERM, and leaving raises that fault.
    """
    config = settings.config
    output = config.training.output_dir
    checked_address(config)
    folder(output).mkdir(parents=True, exist_ok=True)
    with locked(output, "daemon"), heartbeat(heartbeat_file(output)):
        agenda = Agenda(output, Schedule(config.schedule))
        report = Report(output, lambda: agenda.state)
        desk = Desk(settings, lambda: report.status()["state"] in ("running", "waiting"))
        with (
            serving(config, report, agenda, desk) as url,
            closing(desk),
            _scheduler(agenda, settings, desk),
            ThreadPoolExecutor(1, "nights") as pool,
        ):
            worker = pool.submit(_work_nights, agenda, settings)
            worker.add_done_callback(lambda _: os.kill(os.getpid(), signal.SIGTERM))
            try:
                yield url
            finally:
                agenda.stop()
            worker.result()


@contextmanager
def _scheduler(agenda: Agenda, settings: Settings, desk: Desk) -> Iterator[None]:
    logging.getLogger("apscheduler").setLevel(logging.ERROR)
    scheduler = BackgroundScheduler(
        timezone=UTC, job_defaults={"misfire_grace_time": None, "coalesce": True}
    )
    slots = scheduler.add_job(agenda.review, agenda.schedule)

    def reload() -> None:
        before = settings.config.schedule
        settings.reload()
        if settings.config.schedule != before:
            agenda.follow(Schedule(settings.config.schedule))
            slots.reschedule(agenda.schedule)
        agenda.update(config_error=settings.error)

    def sample_gpu() -> None:
        if agenda.state.working:
            agenda.update(gpu=read_gpu(settings.config.training.device))

    # These also wake the scheduler, whose own timer stands still while the machine sleeps.
    scheduler.add_job(reload, "interval", seconds=limits.TICK_SECONDS)
    scheduler.add_job(sample_gpu, "interval", seconds=HEARTBEAT_SECONDS)
    scheduler.add_job(desk.tidy, "interval", seconds=limits.TICK_SECONDS)
    scheduler.start()
    agenda.review()
    try:
        yield
    finally:
        scheduler.pause()
        scheduler.shutdown(wait=False)


def _work_nights(agenda: Agenda, settings: Settings) -> None:
    def tell(status: str, run: dict[str, Any] | None = None) -> None:
        url, body = settings.config.schedule.webhook_url, news(status, run)
        if url is None or body is not None:
            agenda.update(webhook_error=deliver(url, body) if url and body else None)

    while not agenda.stopping:
        agenda.wait(lambda: agenda.untold_miss or (agenda.state.night and not agenda.state.paused))
        if agenda.untold_miss:
            agenda.untold_miss = False
            tell("missed")
        if result := work(agenda, settings):
            log.info("The night's outcome: %s. %s", result.status, result.message)
            agenda.end_night(result.status, result.message, (result.run or {}).get("id"))
            tell(result.status, result.run)
