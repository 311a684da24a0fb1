"""The commands that run unattended, or look on."""

import signal
from argparse import Namespace

from agent.cli.commands import AddCommand, print_json


def register(add: AddCommand) -> None:
    add("dashboard", dashboard)
    add("status", status, json=True)


def dashboard(args: Namespace) -> None:
    """Serve the dashboard alone, read-only, on any output folder."""
    from agent.daemon.web import watch

    stops = {signal.SIGINT, signal.SIGTERM}
    signal.pthread_sigmask(signal.SIG_BLOCK, stops)
    with watch(args.settings) as url:
        print(f"Dashboard: {url}\nWatching {args.settings.training.output_dir}", flush=True)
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
