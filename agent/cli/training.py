"""The commands that train: `train` and `run`."""

import sys
from argparse import Namespace
from contextlib import redirect_stdout
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from agent.cli.commands import AddCommand, print_json
from agent.errors import AgentError

if TYPE_CHECKING:
    from agent.config import Config
    from agent.pipeline.result import TrainResult
    from agent.pipeline.run import RunOptions

_FRESH = "start from the base model, and abandon an unfinished run"


def register(add: AddCommand) -> None:
    parser = add("train", train, json=True)
    parser.add_argument(
        "corpus",
        type=Path,
        nargs="?",
        metavar="CORPUS",
        help="a folder of pages; default: corpus.dir, or with --resume the unfinished run's",
    )
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--resume", action="store_true", help="go on with an unfinished run")
    mode.add_argument("--fresh", action="store_true", help=_FRESH)
    mode.add_argument("--dry-run", action="store_true", help="show the plan, and load no weights")
    parser.add_argument(
        "--promote", action="store_true", help="replace a current model from another folder"
    )
    parser = add("run", run, json=True)
    parser.add_argument("--until", type=float, metavar="UNIX_SECONDS", help="end by this time")
    parser.add_argument("--fresh", action="store_true", help=_FRESH)


def train(args: Namespace) -> None:
    """Train on the .hldp and .md files in a folder, examine the model, and promote it."""
    args.corpus = args.corpus or _default_corpus(args.settings, args.resume)
    if args.dry_run:
        return _dry_run(args)
    from agent.pipeline.run import RunOptions

    options = RunOptions(args.corpus, resume=args.resume, fresh=args.fresh, promote=args.promote)
    show_run(args.settings, options, args.json)


def _default_corpus(config: "Config", resume: bool) -> Path:
    from agent.runs.folders import list_runs
    from agent.runs.status import latest_run

    runs = list_runs(config.training.output_dir) if resume else []
    unfinished = latest_run([each for each in runs if each.resumable()])
    return (unfinished and unfinished.corpus) or config.corpus.dir


def run(args: Namespace) -> None:
    """Do one night's work: sync, then train if anything changed."""
    from agent.pipeline.run import RunOptions

    folder = args.settings.corpus.dir
    options = RunOptions(folder, nightly=True, fresh=args.fresh, promote=True, until=args.until)
    show_run(args.settings, options, args.json)


def show_run(config: "Config", options: "RunOptions", json: bool = False) -> "TrainResult":
    from agent.cli.progress import terminal
    from agent.pipeline.launcher import is_worker
    from agent.pipeline.run import run_pipeline

    if is_worker():  # The first process alone speaks.
        with redirect_stdout(sys.stderr):
            return run_pipeline(config, options)
    # With --json, standard output is kept from the progress lines and from libraries alike.
    with redirect_stdout(sys.stderr if json else sys.stdout), terminal() as show:
        result = run_pipeline(config, options, [show])
    if json:
        print_json(asdict(result) | {"output_dir": str(result.output_dir)})
    if result.status == "failed":
        raise AgentError(result.message)
    if not json:
        print(f"{result.status.capitalize()}. {result.message}")
    return result


def _dry_run(args: Namespace) -> None:
    from agent.cli.progress import duration
    from agent.pipeline.dry_run import dry_run

    plan = dry_run(args.corpus, args.settings)
    if args.json:
        return print_json(plan)
    lines = [
        "Pages:  {pages:,}, of {corpus_tokens:,} tokens",
        "Steps:  {steps:,}, of about {step_tokens:,} tokens ({tokens:,} tokens in all)",
        "Memory: about {gib:.1f} GiB on {device}, with {checkpointed_layers} layers checkpointed",
        "Time:   roughly {time}",
    ]
    extra = {"gib": plan["memory_bytes"] / 2**30, "time": duration(plan["seconds"])}
    print(*plan["notes"], "\n".join(lines).format(**plan, **extra), sep="\n")
    print("Night: ", _in_the_window(plan["steps"], **plan["nightly"]))


def _in_the_window(
    whole: int, window_hours: float, steps: int, nights: int, note: str | None
) -> str:
    window = f"the {window_hours:g}-hour window"
    if nights > 1:
        return f"a scheduled run pauses at the end of {window}, and takes about {nights} nights"
    if steps < whole:
        return f"a scheduled run is cut to about {steps:,} steps by {window}. {note or ''}".strip()
    return f"a scheduled run fits {window}"
