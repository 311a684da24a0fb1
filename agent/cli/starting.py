"""The first commands that a new user runs: `init` and `demo`."""

import json
import shlex
import shutil
import sys
from argparse import Namespace
from pathlib import Path

from agent.cli.commands import AddCommand, print_lines
from agent.errors import InputError

SAMPLE = Path(__file__).parent.parent / "sample"
DEMO_MODEL = "HuggingFaceTB/SmolLM2-135M"
CONNECTING = """\
To connect Notion:
  1. Create an internal integration, with read access, at https://www.notion.so/profile/integrations
  2. Put its secret in {env}, as NOTION_TOKEN=...
  3. On each top page that the model should learn, choose ••• > Connections, and add it.
  4. `hldp-agent sync --dry-run` shows what you shared. `hldp-agent serve` then trains every night.
Without an integration, `hldp-agent import EXPORT.zip` reads a "Markdown & CSV" export."""


def register(add: AddCommand) -> None:
    add("init", init).set_defaults(creates_config=True)
    parser = add("demo", demo)
    parser.add_argument("--folder", type=Path, default=Path("demo"), help="default: ./demo")


def init(args: Namespace) -> None:
    """Write config.json and corpus/, and say how to connect Notion."""
    from agent.config import FILE_NAME, starter_values
    from agent.model.files import licence
    from agent.storage import write_text

    config, file = args.settings, args.config or Path(FILE_NAME)
    if file.exists():
        print(f"Kept {file}, which exists already.")
    else:
        write_text(file, json.dumps(starter_values(args.set), indent=2, ensure_ascii=False) + "\n")
        print(f"Wrote {file}.")
    if not config.corpus.dir.exists():
        _copy_sample(config.corpus.dir)
        print(f"Made {config.corpus.dir}, with a sample that is used until you add pages.")
    name = config.training.model_name
    print(f"The base model is {name}. Its licence is {licence(name)}.\n")
    print(CONNECTING.format(env=config.folder / ".env"))


def demo(args: Namespace) -> None:
    """Train a small model on the bundled sample, in a folder of its own, with the dashboard up."""
    from agent.answer.memory import before_and_after
    from agent.cli.training import show_run
    from agent.config import FILE_NAME, load_config, starter_values
    from agent.daemon.web import watch
    from agent.exam.questions import read_questions
    from agent.pipeline.run import RunOptions
    from agent.storage import write_text

    file = args.folder / FILE_NAME
    if not (args.folder / "corpus/sample").exists():
        if args.folder.exists() and any(args.folder.iterdir()):
            raise InputError(f"{args.folder} holds other files. Name a new one with --folder.")
        _copy_sample(args.folder / "corpus")
    if not file.exists():
        # The time limit keeps the demo short on a slow machine.
        own = [f"training.model_name={DEMO_MODEL}", "training.max_minutes=6", "dashboard.port=0"]
        write_text(file, json.dumps(starter_values(own), indent=2))
    config = load_config(file, args.set)
    with watch(config) as url:
        print(f"Watch at {url}", flush=True)
        result = show_run(config, RunOptions(config.corpus.dir))
    if result.status == "promoted":
        questions = [q.question for q in read_questions(SAMPLE / "questions.jsonl")[:5]]
        for question, before, after in before_and_after(questions, config):
            print_lines(["", question, f"  before: {before}", f"  after:  {after}"])
        again = [sys.executable, "-m", "agent", "ask", "--config", str(file)]
        print(f'\nAsk your own: {shlex.join(again)} "..."')


def _copy_sample(corpus: Path) -> None:
    if not SAMPLE.is_dir():
        raise InputError("The bundled sample is gone. Restore corpus/sample, or install again.")
    shutil.copytree(SAMPLE, corpus / "sample")
