"""The commands on stored models: `models`, `use` and `forget`."""

import sys
from argparse import Namespace
from typing import TYPE_CHECKING, Any

from agent.cli.commands import AddCommand, print_json, print_lines
from agent.errors import InputError

if TYPE_CHECKING:
    from agent.config import Config
    from agent.runs.folders import Run


def register(add: AddCommand) -> None:
    add("models", models, json=True)
    using, forgetting = add("use", use), add("forget", forget)
    using.add_argument("run", metavar="RUN", help="an id that `models` lists")
    forgetting.add_argument("page", metavar="PAGE", help="a Notion id or URL, a file, or a title")
    for parser in (using, forgetting):
        parser.add_argument("--yes", "-y", action="store_true", help="do not ask")


def models(args: Namespace) -> None:
    """List the stored models."""
    from agent.runs.models import current_model

    current = current_model(args.settings.training.output_dir)
    rows = [_describe(run, run == current) for run in _checked_models(args.settings)]
    if args.json:
        return print_json(rows)
    if not rows:
        print("There is no model yet. `train corpus/` or `run` makes one.")
    for row in rows:
        facts = [f"{row['status']:8}", f"{row['pages']} pages"]
        for kind in ("generated", "own"):
            if row[kind]:
                facts.append("{correct}/{total} {kind} questions".format(kind=kind, **row[kind]))
        if row["removed_pages"]:
            facts.append(f"holds {row['removed_pages']} removed page(s)")
        print("*" if row["current"] else " ", row["id"], *facts, sep="  ")


def use(args: Namespace) -> None:
    """Make a stored model the current one."""
    from agent.runs.models import use_model
    from agent.runs.removed import removed_pages

    for run in _checked_models(args.settings):
        if run.id == args.run and (gone := removed_pages(run)):
            print(f"This model learnt {gone} page(s) that have since been deleted or excluded.")
            _confirm("Use it all the same?", args.yes)
    run = use_model(args.settings.training.output_dir, args.run)
    print(f"Run {run.id} is the current model.")


def forget(args: Namespace) -> None:
    """Exclude a page, and delete everything stored that holds it."""
    from agent.pipeline.forgetting import find_traces, forget
    from agent.runs.models import current_model

    output, traces = args.settings.training.output_dir, find_traces(args.page, args.settings)
    current = current_model(output)
    lines = [f"Forgetting {traces.identity} deletes:", *(f"  {file}" for file in traces.files)]
    for run in traces.runs:
        if run.adapter.exists():
            lines.append(f"  the model of run {run.id}" + ", which is current" * (run == current))
        if run.snapshot.exists():
            lines.append(f"  the snapshot and checkpoints of run {run.id}")
    print_lines([*lines, "  its entries in the search index and the question cache"])
    _confirm("Delete these for good?", args.yes)
    forget(traces.identity, args.settings)
    print("Forgotten. Sync, import and training leave the page out from now on.")
    if current in traces.runs:
        print("There is no current model until the next run, or `use`.")


def _confirm(question: str, yes: bool) -> None:
    if not yes:
        print(f"{question} [y/N] ", end="", flush=True)
        if sys.stdin.readline().strip().lower() not in ("y", "yes"):
            raise InputError("Nothing was changed. Answer y, or pass --yes, to go ahead.")


def _checked_models(config: "Config") -> list["Run"]:
    """The stored models, marked by today's corpus."""
    from agent.pipeline.forgetting import follow_stored_models
    from agent.runs.models import stored_models

    follow_stored_models(config)
    return stored_models(config.training.output_dir)


def _describe(run: "Run", current: bool) -> dict[str, Any]:
    from agent.runs.events import read_events
    from agent.runs.removed import corpus_of, removed_pages, trained_pages

    exams = [event for event in read_events(run.events)[0] if event["type"] == "exam"]
    scores = exams[-1]["scores"]["new"] if exams else {}
    return {
        "id": run.id,
        "current": current,
        "status": run.outcome() or "finishing",
        "corpus": str(corpus_of(run)),
        "pages": len(trained_pages(run)),
        "removed_pages": removed_pages(run),
        "generated": scores.get("generated"),
        "own": scores.get("own"),
    }
