"""The `mcp` command."""

from argparse import Namespace
from contextlib import closing

from agent.cli.commands import AddCommand


def register(add: AddCommand) -> None:
    add("mcp", mcp)


def mcp(args: Namespace) -> None:
    """Offer search, pages and answers to an MCP client, on standard input and output."""
    from agent.daemon.mcp_server import build_server
    from agent.daemon.query_client import QueryClient
    from agent.daemon.settings import Settings

    settings = Settings(args.settings, args.config, args.set)
    with closing(QueryClient(settings)) as queries:
        build_server(queries, settings).run("stdio")
