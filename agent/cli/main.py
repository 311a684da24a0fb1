"""The entry point: parses arguments, and turns failures into messages and exit codes."""

import gc
import logging
import os
import sys
from argparse import Action, ArgumentParser
from collections.abc import Sequence
from io import TextIOWrapper

from agent.cli import asking, mcp, models, pages, starting, training, watching
from agent.cli.commands import Handler, add_shared_options
from agent.errors import AgentError


class _Version(Action):
    def __call__(self, parser: ArgumentParser, *_: object, **__: object) -> None:
        from importlib.metadata import version  # It takes as long to import as all the rest.

        print(f"hldp-agent {version('hldp-agent')}")
        parser.exit()


def build_parser() -> ArgumentParser:
    parser = ArgumentParser(
        prog="hldp-agent", description="Turn a Notion workspace into a private model that knows it."
    )
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)

    def add(name: str, handler: Handler, *, json: bool = False) -> ArgumentParser:
        command = commands.add_parser(name, help=handler.__doc__, description=handler.__doc__)
        command.set_defaults(handler=handler)
        add_shared_options(command, json)
        return command

    for module in (starting, pages, training, watching, asking, mcp, models):
        module.register(add)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command. Its handler finds the loaded config in `args.settings`."""
    args = build_parser().parse_args(argv)
    if isinstance(sys.stdout, TextIOWrapper):  # A service may run under an ASCII locale.
        sys.stdout.reconfigure(errors="backslashreplace")
    logging.basicConfig(format="%(message)s")
    gc.set_threshold(100_000)  # At the default, a fifth of torch's import is spent collecting.
    from agent.config import load_config
    from agent.pipeline.privacy import private_project
    from agent.storage import explain

    try:
        args.settings = load_config(args.config, args.set, missing_ok="creates_config" in args)
        with private_project(args.settings):
            code = args.handler(args) or 0
        sys.stdout.flush()
        return code
    except AgentError as error:
        print(f"Error: {error}", file=sys.stderr)
        return error.exit_code
    except BrokenPipeError:  # The reader has left, as `head` does.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except OSError as error:
        print(f"Error: {explain(error)}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
