"""Fetching Notion's edits between the nights, with `sync --recent` in a child process."""

import json
import os
import subprocess
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import agent
from agent.config import Config
from agent.corpus.sync_index import last_synced
from agent.daemon import constants
from agent.daemon.child import error_text
from agent.daemon.pdeathsig import child_command
from agent.daemon.scheduler_state import SchedulerState
from agent.daemon.settings import Settings, freeze
from agent.errors import AgentError, BusyError
from agent.storage import explain, locked

_PAST_READING = ("lessons", "training", "exam", "export")


class DaySync:
    def __init__(
        self,
        settings: Settings,
        scheduler_state: SchedulerState,
        status: Callable[[], dict[str, Any]],
        on_change: Callable[[], None],
    ) -> None:
        self._settings, self._state = settings, scheduler_state
        self._status, self._on_change = status, on_change
        self._tried = time.time()
        # After a long stop the pages are stale, so the first check comes at once.
        with suppress(AgentError, OSError):
            self._tried = min(self._tried, last_synced(settings.config.corpus.dir) or self._tried)

    def check(self) -> None:
        """Sync if it is time."""
        config = self._settings.config
        seconds = config.schedule.sync_minutes * 60
        if not (seconds and config.notion.enabled):
            return self._state.update(day_sync_error=None)
        if abs(time.time() - self._tried) < seconds or self._run_needs_the_corpus():
            return
        self._tried = time.time()
        try:
            self._sync(config)
        except BusyError:
            return  # Whatever holds the corpus is bringing it up to date.
        except AgentError as error:
            self._state.update(day_sync_error=str(error))
        except OSError as error:
            self._state.update(day_sync_error=explain(error))
        else:
            self._state.update(day_sync_error=None)

    def _run_needs_the_corpus(self) -> bool:
        status = self._status()
        return status["state"] == "running" and status["stage"] not in _PAST_READING

    def _sync(self, config: Config) -> None:
        if not (token := config.secret("NOTION_TOKEN")):
            return
        with locked(config.corpus.dir, "corpus"):
            pass
        frozen = str(freeze(config, "sync-config.json"))
        with subprocess.Popen(
            child_command(agent, "sync", "--recent", "--json", "--config", frozen),
            env={**os.environ, "NOTION_TOKEN": token},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            errors="replace",
            process_group=0,
        ) as child:
            try:
                printed, errors = self._finish(child)
            finally:
                child.kill()  # A sync loses nothing by it.
        if not printed:
            cause = error_text(errors.splitlines())
            raise AgentError(cause or f"`sync` ended with code {child.returncode}.")
        report = json.loads(printed)
        if report["added"] or report["changed"] or report["removed"]:
            self._on_change()
        if report["failed"]:
            raise AgentError(f"Notion did not give {report['failed']} page(s). `sync` names them.")

    def _finish(self, child: "subprocess.Popen[str]") -> tuple[str, str]:
        deadline = time.monotonic() + constants.DAY_SYNC_SECONDS
        while time.monotonic() < deadline:
            # Shorter than a run takes to start, so that it never finds the corpus locked.
            with suppress(subprocess.TimeoutExpired):
                return child.communicate(timeout=0.1)
            if self._state.stopping or self._run_needs_the_corpus():
                raise BusyError
        raise AgentError(
            "The sync took too long, and was stopped. The next one goes on from there."
        )
