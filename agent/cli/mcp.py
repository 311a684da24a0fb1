"""The `mcp` command."""

from argparse import Namespace
from contextlib import closing

from agent.cli.commands import AddCommand
from agent.errors import InputError


def register(add: AddCommand) -> None:
    add("mcp", mcp)


def mcp(args: Namespace) -> None:
    """Offer search, pages and answers to an MCP client, on standard input and output."""
    from agent.daemon.mcp_server import build_server
    from agent.daemon.query_client import QueryClient
    from agent.daemon.settings import Settings
    from agent.runs.models import corpus_folder

    # A client starts this in a folder of its own choosing.
    if not (folder := corpus_folder(args.settings)).is_dir():
        raise InputError(f"{folder} is not a folder. Name the project's config with --config FILE.")
    settings = Settings(args.settings, args.config, args.set)
    with closing(QueryClient(settings)) as queries:
        build_server(queries, settings).run("stdio")
