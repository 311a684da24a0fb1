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

from agent.daemon import constants
from agent.daemon.buttons import Buttons
from agent.daemon.day_sync import DaySync
from agent.daemon.feedback import Feedback
from agent.daemon.machine import read_gpu
from agent.daemon.night import work
from agent.daemon.query_client import QueryClient
from agent.daemon.report import Report
from agent.daemon.schedule import Schedule
from agent.daemon.scheduler_state import SchedulerState
from agent.daemon.settings import Settings
from agent.daemon.state import folder, heartbeat_file
from agent.daemon.web import checked_address, serving, stored_token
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
        scheduler_state = SchedulerState(output, Schedule(config.schedule))
        scheduler_state.follow_config(config, None)
        report = Report(output, lambda: scheduler_state.stored, lambda: settings.config)
        # Read every second, so it is not given the config, which would have it list the pages.
        run_status = Report(output, lambda: scheduler_state.stored).status
        queries = QueryClient(settings, run_status)
        day_sync = DaySync(settings, scheduler_state, run_status, queries.pages_changed)
        buttons, feedback = Buttons(scheduler_state, settings), Feedback(settings)
        with (
            serving(config, stored_token(output), report, buttons, queries, feedback) as url,
            closing(queries),
            _scheduler(scheduler_state, settings, day_sync, feedback),
            ThreadPoolExecutor(1, "nights") as pool,
        ):
            worker = pool.submit(_work_nights, scheduler_state, settings, queries)
            worker.add_done_callback(lambda _: os.kill(os.getpid(), signal.SIGTERM))
            try:
                yield url
            finally:
                scheduler_state.stop()
            worker.result()


@contextmanager
def _scheduler(
    scheduler_state: SchedulerState, settings: Settings, day_sync: DaySync, feedback: Feedback
) -> Iterator[None]:
    logging.getLogger("apscheduler").setLevel(logging.ERROR)
    scheduler = BackgroundScheduler(
        timezone=UTC, job_defaults={"misfire_grace_time": None, "coalesce": True}
    )
    slots = scheduler.add_job(scheduler_state.review, scheduler_state.schedule)
    followed = settings.config.schedule

    def reload() -> None:
        nonlocal followed
        settings.reload()
        if settings.config.schedule != followed:
            followed = settings.config.schedule
            scheduler_state.follow(Schedule(followed))
            slots.reschedule(scheduler_state.schedule)
        scheduler_state.follow_config(settings.config, settings.error)

    def sample_gpu() -> None:
        if scheduler_state.stored.working:
            scheduler_state.update(gpu=read_gpu(settings.config.training.device))

    # These also wake the scheduler, whose own timer stands still while the machine sleeps.
    scheduler.add_job(reload, "interval", seconds=constants.TICK_SECONDS)
    scheduler.add_job(sample_gpu, "interval", seconds=HEARTBEAT_SECONDS)
    scheduler.add_job(day_sync.check, "interval", seconds=constants.TICK_SECONDS)
    scheduler.add_job(feedback.expire, "interval", seconds=constants.REFRESH_SECONDS)
    scheduler.start()
    scheduler_state.review()
    try:
        yield
    finally:
        scheduler.pause()
        scheduler.shutdown(wait=False)


def _work_nights(scheduler_state: SchedulerState, settings: Settings, queries: QueryClient) -> None:
    def tell(status: str, run: dict[str, Any] | None = None) -> None:
        url, body = settings.config.schedule.webhook_url, news(status, run)
        if url is None or body is not None:
            scheduler_state.update(webhook_error=deliver(url, body) if url and body else None)

    while not scheduler_state.stopping:
        scheduler_state.wait(
            lambda: (
                scheduler_state.untold_miss
                or (scheduler_state.stored.night and not scheduler_state.stored.paused)
            )
        )
        if scheduler_state.untold_miss:
            scheduler_state.untold_miss = False
            tell("missed")
        if scheduler_state.on_hold() or not scheduler_state.stored.night:
            continue
        with queries.off_the_gpu():
            result = work(scheduler_state, settings)
        if result:
            log.info("The night's outcome: %s.", result.status)
            scheduler_state.end_night(result.status, result.message, (result.run or {}).get("id"))
            tell(result.status, result.run)
