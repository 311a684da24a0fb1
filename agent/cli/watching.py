"""The commands that run unattended, or look on."""

import logging
import signal
from argparse import Namespace
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import TYPE_CHECKING

from agent.cli.commands import AddCommand, print_json

if TYPE_CHECKING:
    from agent.config import Config


def register(add: AddCommand) -> None:
    add("serve", serve)
    add("dashboard", dashboard)
    add("status", status, json=True)
    parser = add("doctor", doctor, json=True)
    parser.add_argument("--fetch", action="store_true", help="download the models that are missing")


def serve(args: Namespace) -> None:
    """Run every night, on the schedule, and serve the dashboard."""
    from agent.daemon.service import running
    from agent.daemon.settings import Settings
    from agent.daemon.web import stored_token

    logging.getLogger("agent.daemon").setLevel(logging.INFO)
    config = args.settings
    with _until_stopped(running(Settings(config, args.config, args.set))) as url:
        note = f'Runs on the schedule "{config.schedule.cron}". Ctrl-C saves and stops.'
        _announce(url, stored_token(config.training.output_dir), config, note)


def dashboard(args: Namespace) -> None:
    """Serve the dashboard alone, read-only, on any output folder."""
    from agent.daemon.web import new_token, watch

    token = new_token()  # Not stored: this command writes nothing.
    with _until_stopped(watch(args.settings, token)) as url:
        _announce(url, token, args.settings, f"Watching {args.settings.training.output_dir}")


def _announce(url: str, token: str, config: "Config", note: str) -> None:
    way_in = "with DASHBOARD_TOKEN" if config.secret("DASHBOARD_TOKEN") else f"{url}/?token={token}"
    print(f"Dashboard: {url}\nSign in: {way_in}\n{note}", flush=True)


@contextmanager
def _until_stopped(server: AbstractContextManager[str]) -> Iterator[str]:
    stops = {signal.SIGINT, signal.SIGTERM}
    # Blocked before any thread starts, so that a stop is only ever taken here.
    signal.pthread_sigmask(signal.SIG_BLOCK, stops)
    with server as url:
        yield url
        signal.sigwait(stops)


def status(args: Namespace) -> None:
    """Show the state, progress, ETA, last and next run, and the current model."""
    from agent.cli.status_text import describe
    from agent.daemon.report import Report

    config = args.settings
    report = Report(config.training.output_dir, config=lambda: config).status(wait=True)
    if args.json:
        print_json(report)
    else:
        print(describe(report))


def doctor(args: Namespace) -> int:
    """Check the config, token, GPU, memory, disk and model access, and say what to fix."""
    from agent.cli.doctor import examine

    findings = []
    for finding in examine(args.settings, args.fetch):
        findings.append(finding)
        if not args.json:
            print(f"{finding.level:<8}{finding.check:<11}{finding.message}", flush=True)
    if args.json:
        print_json([finding._asdict() for finding in findings])
    return int(any(finding.level == "error" for finding in findings))
