"""What all commands share. A command imports its work when it runs, to keep `--help` quick."""

import json
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, Protocol

Handler = Callable[[Namespace], int | None]


class AddCommand(Protocol):
    def __call__(self, name: str, handler: Handler, *, json: bool = False) -> ArgumentParser:
        """Add a command, whose help is the handler's docstring."""


def add_shared_options(parser: ArgumentParser, json: bool) -> None:
    parser.add_argument("--config", type=Path, metavar="FILE", help="default: ./config.json")
    parser.add_argument(
        "--set", action="append", default=[], metavar="SECTION.KEY=VALUE", help="override a key"
    )
    if json:
        parser.add_argument("--json", action="store_true", help="print one JSON value")


def print_json(value: Any) -> None:
    print(json.dumps(value), flush=True)


def printable(text: str) -> str:
    """A page's control characters must not reach the terminal."""
    return "".join(c if c.isprintable() or c == "\n" else " " for c in text)


def print_lines(lines: Iterable[str]) -> None:
    for line in lines:
        print(printable(line).replace("\n", " "))
