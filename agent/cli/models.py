"""The commands on stored models: `models`, `use`, `forget` and `export`."""

import sys
from argparse import Namespace
from collections.abc import Iterator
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
    which = forgetting.add_mutually_exclusive_group(required=True)
    which.add_argument(
        "page", nargs="?", metavar="PAGE", help="a Notion id or URL, a file, or a title"
    )
    which.add_argument(
        "--removed", action="store_true", help="delete the models that hold any removed page"
    )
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
    from agent.pipeline.purge import removed_today
    from agent.runs.models import current_model, stored_models

    output = args.settings.training.output_dir
    current, removed = current_model(output), removed_today(stored_models(output), args.settings)
    rows = [_describe(run, run == current, count) for run, count in removed.items()]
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
    from agent.pipeline.purge import purge_all_corpora
    from agent.pipeline.rollback import roll_back

    def confirm(removed: int) -> bool:
        print(f"This model learnt {removed} page(s) that have since been deleted or excluded.")
        _confirm("Use it all the same?", args.yes)
        return True

    config = args.settings
    purge_all_corpora(config)
    roll_back(config, args.run, confirm, lambda: _export(config, config.export))
    print(f"Run {args.run} is the current model.")


def export(args: Namespace) -> None:
    """Write the current model for llama.cpp, Ollama, vLLM or transformers."""
    given = {key: value for key in ("format", "to", "precision") if (value := getattr(args, key))}
    settings = args.settings.export.model_copy(update=given)
    if not settings.to:
        raise InputError("Name the folder to write, with --to or export.to.")
    if args.precision and settings.format == "merged":
        raise InputError("A merged model is always 16-bit. Leave --precision out.")
    _export(args.settings, settings)


def _export(config: "Config", settings: "ExportConfig") -> None:
    from agent.export.current import export_current

    run = export_current(config, settings)
    print(f"Wrote the model of run {run.id} to {settings.to}. It is as private as your pages.")


def forget(args: Namespace) -> None:
    """Exclude a page, and delete everything stored that holds it."""
    from agent.runs.exports import exports_of
    from agent.runs.folders import list_runs
    from agent.runs.models import current_model

    output = args.settings.training.output_dir
    current = current_model(output)
    exported = [run for run in list_runs(output) if exports_of(run)]
    (_forget_removed if args.removed else _forget_page)(args)
    if not all(map(exports_of, exported)):
        print("Copies of an export, such as Ollama's own, are out of reach: delete those yourself.")
    if current and not current_model(output):
        print("There is no current model until the next run, or `use`.")


def _forget_page(args: Namespace) -> None:
    from agent.pipeline.forget import finish_forgetting, forget
    from agent.pipeline.traces import find_traces
    from agent.runs.folders import list_runs

    config, corpus = args.settings, args.settings.corpus.dir
    finish_forgetting(config)
    if not (traces := find_traces(args.page, config)):
        return print("Forgotten already. Nothing of that page is left.")
    lines = [f"Forgetting {traces.identities[0]} deletes:"]
    lines += [f"  {corpus / file}" for file in traces.files]
    for run in list_runs(config.training.output_dir):
        if run.id in traces.runs:
            doubt = " (it may hold the page under an earlier name)" * (run.id in traces.doubtful)
            lines += [line + doubt for line in _stored(run)]
    lines.append("  what the caches, the logs and other pages' paths hold of it")
    lines += [f"It renames {corpus / a} to {corpus / b}." for a, b in traces.folders.items()]
    lines += [f"{file} is outside the corpus, so it stays." for file in traces.outside]
    print_lines(lines)
    _confirm("Delete these for good?", args.yes)
    forget(args.page, config)
    print("Forgotten. Sync, import and training leave the page out from now on.")


def _forget_removed(args: Namespace) -> None:
    from agent.pipeline.forget import delete_models_with_removed_pages, runs_with_removed_pages

    if runs := runs_with_removed_pages(args.settings):
        print("These hold pages that have since been deleted or excluded:")
        print_lines(line for run in runs for line in _stored(run))
        _confirm("Delete these for good?", args.yes)
    delete_models_with_removed_pages(args.settings)
    print("No stored model holds a removed page.")


def _stored(run: "Run") -> Iterator[str]:
    from agent.runs.exports import exports_of
    from agent.runs.models import current_model

    if run.adapter.exists():
        is_current = run == current_model(run.output)
        yield f"  the model of run {run.id}" + ", which is current" * is_current
    yield from (f"  the export in {folder}" for folder in exports_of(run))
    if run.snapshot.exists():
        yield f"  the snapshot and checkpoints of run {run.id}"


def _confirm(question: str, yes: bool) -> None:
    if not yes:
        print(f"{question} [y/N] ", end="", flush=True)
        if sys.stdin.readline().strip().lower() not in ("y", "yes"):
            raise InputError("Nothing was changed. Answer y, or pass --yes, to go ahead.")


def _describe(run: "Run", current: bool, removed: int) -> dict[str, Any]:
    from agent.runs.removed import trained_pages

    return {
        "id": run.id,
        "current": current,
        "status": run.outcome() or "finishing",
        "corpus": str(run.corpus),
        "pages": len(trained_pages(run)),
        "removed_pages": removed,
        **run.scores(),
    }
