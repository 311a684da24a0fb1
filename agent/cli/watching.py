"""The commands that run unattended, or look on."""

import logging
import signal
from argparse import Namespace
from contextlib import AbstractContextManager

from agent.cli.commands import AddCommand, print_json


def register(add: AddCommand) -> None:
    add("serve", serve)
    add("dashboard", dashboard)
    add("status", status, json=True)
    add("doctor", doctor, json=True)


def serve(args: Namespace) -> None:
    """Run every night, on the schedule, and serve the dashboard."""
    from agent.daemon.service import running
    from agent.daemon.settings import Settings

    logging.getLogger("agent.daemon").setLevel(logging.INFO)
    note = f'Runs on the schedule "{args.settings.schedule.cron}". Ctrl-C saves and stops.'
    _until_stopped(running(Settings(args.settings, args.config, args.set)), note)


def dashboard(args: Namespace) -> None:
    """Serve the dashboard alone, read-only, on any output folder."""
    from agent.daemon.web import watch

    _until_stopped(watch(args.settings), f"Watching {args.settings.training.output_dir}")


def _until_stopped(server: AbstractContextManager[str], note: str) -> None:
    stops = {signal.SIGINT, signal.SIGTERM}
    # Blocked before any thread starts, so that a stop is only ever taken here.
    signal.pthread_sigmask(signal.SIG_BLOCK, stops)
    with server as url:
        print(f"Dashboard: {url}\n{note}", flush=True)
        signal.sigwait(stops)


def status(args: Namespace) -> None:
    """Show the state, progress, ETA, last and next run, and the current model."""
    from agent.cli.status_text import describe
    from agent.daemon.report import Report

    report = Report(args.settings.training.output_dir).status()
    if args.json:
        print_json(report)
    else:
        print(describe(report))


def doctor(args: Namespace) -> int:
    """Check the config, token, GPU, memory, disk and model access, and say what to fix."""
    from agent.cli.doctor import examine

    findings = []
    for finding in examine(args.settings):
        findings.append(finding)
        if not args.json:
            print(f"{finding.level:<8}{finding.check:<11}{finding.message}", flush=True)
    if args.json:
        print_json([finding._asdict() for finding in findings])
    return int(any(finding.level == "error" for finding in findings))
