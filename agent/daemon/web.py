"""Serving the dashboard, on waitress, from a background thread."""

import logging
import secrets
import socket
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from ipaddress import ip_address
from pathlib import Path
from typing import Any

from waitress import wasyncore
from waitress.server import create_server
from waitress.task import ThreadedTaskDispatcher

from agent.config import Config
from agent.daemon.report import Report
from agent.daemon.state import folder
from agent.errors import AgentError, InputError
from agent.storage import atomic, decode, explain
from dashboard.app import create_app
from dashboard.interface import Controls, Feedback, QueryClient, Tokens


class _ThreadsOnDemand(ThreadedTaskDispatcher):
    """A question holds a thread while it waits, so a fixed pool would need a hundred."""

    def add_task(self, task: Any) -> None:
        self.set_thread_count(self.active_count + len(self.queue) + 2)
        super().add_task(task)


def new_token() -> str:
    return secrets.token_hex(24)


def stored_token(output: Path) -> str:
    """The owner's token when DASHBOARD_TOKEN is not set. It is made at the first start."""
    file = folder(output) / "token"
    if not (file.exists() and file.read_bytes().strip()):
        with atomic(file) as partial:
            partial.touch(0o600)
            partial.write_text(new_token() + "\n")
    return decode(file.read_bytes()).strip()


def watch(config: Config, token: str | None = None) -> AbstractContextManager[str]:
    """Serve the read-only dashboard of the config's output folder, and yield its URL."""
    report = Report(config.training.output_dir, config=lambda: config)
    return serving(config, token or new_token(), report)


@contextmanager
def serving(
    config: Config,
    token: str,
    report: Report,
    controls: Controls | None = None,
    queries: QueryClient | None = None,
    feedback: Feedback | None = None,
) -> Iterator[str]:
    def tokens() -> Tokens:
        chosen = config.secret("DASHBOARD_TOKEN")
        return Tokens(chosen or token, config.secret("ASK_TOKEN"), visitors=not chosen)

    app = create_app(
        report,
        controls,
        queries,
        feedback,
        tokens=tokens,
        explained=AgentError,
        bad_input=InputError,
        explain=explain,
    )
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # It warns of every short queue.
    channels: dict[int, Any] = {}
    with _listen(config) as listener:
        host, port = listener.getsockname()[:2]
        server: Any = create_server(
            app,
            map=channels,
            sockets=[listener],
            ident="hldp-agent",
            max_request_body_size=32 * 2**20,
            _dispatcher=_ThreadsOnDemand(),
            connection_limit=500,
            asyncore_use_poll=True,
            channel_request_lookahead=1,  # Tells when a client has left.
            inbuf_overflow=32 * 2**20,  # No question is spooled to /tmp.
        )
        thread = threading.Thread(target=server.run, name="dashboard", daemon=True)
        thread.start()
        try:
            host = socket.gethostname() if ip_address(host).is_unspecified else host
            yield f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
        finally:
            server.task_dispatcher.shutdown()
            # The loop ends with its last socket, and only its own thread may close them.
            with suppress(OSError):  # A loop that was awake has closed the trigger too.
                server.trigger.pull_trigger(lambda: wasyncore.close_all(channels))
            thread.join()


def checked_address(config: Config) -> tuple[socket.AddressFamily, str]:
    """The address that `dashboard.host` names, if it is safe to listen there."""
    name = config.dashboard.host
    try:
        family, *_, address = socket.getaddrinfo(name, None, type=socket.SOCK_STREAM)[0]
    except (socket.gaierror, UnicodeError):
        raise InputError(
            f'dashboard.host: {name!r} is not an address. The default is "127.0.0.1".'
        ) from None
    host = str(address[0])
    if not ip_address(host).is_loopback and not config.secret("DASHBOARD_TOKEN"):
        raise InputError(
            f"dashboard.host is {name}, which other machines can reach. Put a long random "
            'DASHBOARD_TOKEN in .env, or set dashboard.host to "127.0.0.1".'
        )
    return family, host


def _listen(config: Config) -> socket.socket:
    (family, host), port = checked_address(config), config.dashboard.port
    try:
        return socket.create_server((host, port), family=family)
    except OSError as error:
        raise AgentError(
            f"The dashboard cannot listen on port {port}: {error.strerror}. "
            "Stop what uses it, or choose another with --set dashboard.port=NUMBER."
        ) from None
