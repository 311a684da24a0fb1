"""Writes the command and config references from the code: python docs/generate.py."""

import argparse
import ast
import inspect
import json
import os
from itertools import pairwise
from pathlib import Path

from agent.cli.main import build_parser
from agent.config import Config

COMMANDS = """\
# Commands

`python -m agent COMMAND`, or `hldp-agent COMMAND`. Each reads `config.json` from the current folder
or from `--config FILE`; with no file, the defaults. `--set section.key=value` overrides a key. With
`--json`, standard output is one JSON value and nothing else.

The exit code is 0 on success, 2 on bad input or config, and 1 on any other failure. A run that is
paused, or rejected by its exam, has not failed.
"""
CONFIG = """\
# config.json

Every key is optional, and `null` is the same as leaving it out. An unknown key or a bad value is an
error; all are reported at once, before a model loads. Relative paths start at the file's folder.
The secrets, `NOTION_TOKEN` and `DASHBOARD_TOKEN`, come only from the environment or from a `.env`
file in that folder.
"""


def commands():
    (group,) = (a for a in build_parser()._actions if isinstance(a, argparse._SubParsersAction))
    lines = [COMMANDS]
    for name, parser in group.choices.items():
        lines += [f"## {name}\n", f"{parser.description}\n"]
        own = [a for a in parser._actions if a.dest not in ("help", "config", "set")]
        for action in own:
            spelling = " ".join([*action.option_strings[:1], *filter(None, [action.metavar])])
            lines.append(f"- `{spelling}`: {action.help}")
        lines += [""] * bool(own)
    return "\n".join(lines)


def config():
    lines = [CONFIG]
    for name, field in Config.model_fields.items():
        lines += [f"## {name}\n", "| Key | Default | Meaning |", "|---|---|---|"]
        (source,) = ast.parse(inspect.getsource(field.annotation)).body
        for statement, after in pairwise(source.body):
            if isinstance(statement, ast.AnnAssign):
                key = statement.target.id
                value = field.annotation.model_fields[key].default
                default = json.dumps(value, ensure_ascii=False, default=os.fspath)
                lines.append(f"| `{key}` | `{default}` | {after.value.value} |")
        lines.append("")
    return "\n".join(lines)


PAGES = {"commands.md": commands, "config.md": config}

if __name__ == "__main__":
    for name, make in PAGES.items():
        (Path(__file__).parent / name).write_text(make(), encoding="utf-8")
