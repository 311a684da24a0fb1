"""The commands on stored models: `models`, `use`, `forget` and `export`."""

import sys
from argparse import Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from agent.cli.commands import AddCommand, print_json, print_lines
from agent.errors import InputError

if TYPE_CHECKING:
    from agent.config import Config, ExportConfig
    from agent.runs.folders import Run


def register(add: AddCommand) -> None:
    add("models", models, json=True)
    using, forgetting = add("use", use), add("forget", forget)
    using.add_argument("run", metavar="RUN", help="an id that `models` lists")
    forgetting.add_argument("page", metavar="PAGE", help="a Notion id or URL, a file, or a title")
    for parser in (using, forgetting):
        parser.add_argument("--yes", "-y", action="store_true", help="do not ask")
    parser = add("export", export)
    parser.add_argument("--format", choices=["merged", "gguf"], help="default: export.format")
    parser.add_argument("--to", type=Path, metavar="FOLDER", help="default: export.to")
    parser.add_argument(
        "--precision", choices=["f16", "q8_0"], help="of a GGUF file; default: export.precision"
    )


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
    from agent.pipeline.exporting import export_is_stale
    from agent.runs.models import use_model
    from agent.runs.removed import removed_pages

    for run in _checked_models(args.settings):
        if run.id == args.run and (gone := removed_pages(run)):
            print(f"This model learnt {gone} page(s) that have since been deleted or excluded.")
            _confirm("Use it all the same?", args.yes)
    run = use_model(args.settings.training.output_dir, args.run)
    print(f"Run {run.id} is the current model.", flush=True)
    if export_is_stale(args.settings):
        _export(args.settings, args.settings.export)


def export(args: Namespace) -> None:
    """Write the current model for llama.cpp, Ollama, vLLM or transformers."""
    given = {key: value for key in ("format", "to", "precision") if (value := getattr(args, key))}
    wish = args.settings.export.model_copy(update=given)
    if not wish.to:
        raise InputError("Name the folder to write, with --to or export.to.")
    if args.precision and wish.format == "merged":
        raise InputError("A merged model is always 16-bit. Leave --precision out.")
    _export(args.settings, wish)


def _export(config: "Config", wish: "ExportConfig") -> None:
    from agent.pipeline.exporting import export_current

    run = export_current(config, wish)
    print(f"Wrote the model of run {run.id} to {wish.to}. It is as private as your pages.")


def forget(args: Namespace) -> None:
    """Exclude a page, and delete everything stored that holds it."""
    from agent.pipeline.forgetting import find_traces, forget
    from agent.runs.exports import exports_of
    from agent.runs.models import current_model

    output, traces = args.settings.training.output_dir, find_traces(args.page, args.settings)
    current, exported = current_model(output), any(map(exports_of, traces.runs))
    lines = [f"Forgetting {traces.identity} deletes:", *(f"  {file}" for file in traces.files)]
    for run in traces.runs:
        if run.adapter.exists():
            lines.append(f"  the model of run {run.id}" + ", which is current" * (run == current))
        lines += [f"  the export in {folder}" for folder in exports_of(run)]
        if run.snapshot.exists():
            lines.append(f"  the snapshot and checkpoints of run {run.id}")
    print_lines([*lines, "  its entries in the search index and the question cache"])
    _confirm("Delete these for good?", args.yes)
    forget(traces.identity, args.settings)
    print("Forgotten. Sync, import and training leave the page out from now on.")
    if exported:
        print("Copies of an export, such as Ollama's own, are out of reach: delete those yourself.")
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
    from agent.runs.removed import corpus_of, removed_pages, trained_pages

    return {
        "id": run.id,
        "current": current,
        "status": run.outcome() or "finishing",
        "corpus": str(corpus_of(run)),
        "pages": len(trained_pages(run)),
        "removed_pages": removed_pages(run),
        **run.scores(),
    }
