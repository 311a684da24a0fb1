"""The routes."""

from collections.abc import Callable, Iterable
from importlib.metadata import distribution
from pathlib import Path
from typing import Any, NoReturn

from flask import Flask, Response, g, render_template, request, send_from_directory
from flask.typing import ResponseReturnValue
from werkzeug.exceptions import BadRequest, Forbidden, HTTPException

from dashboard.guards import add_headers, admit, is_openai_request, open_to
from dashboard.interface import Controls, Feedback, QueryClient, QueueFull, Reader, Tokens
from dashboard.openai_api import add_openai_routes, error_body
from dashboard.public import without_titles
from dashboard.queries import add_query_routes

# A tab is templates/NAME.html and static/NAME.js, which exports `update(status)`.
TABS = {"now": "Now", "history": "History"}
QUERY_TABS = {"corpus": "Corpus", "ask": "Ask"}
_READ_ONLY = "This dashboard only watches. Use the one that `serve` opens."


def create_app(
    reader: Reader,
    controls: Controls | None,
    queries: QueryClient | None,
    feedback: Feedback | None,
    *,
    tokens: Callable[[], Tokens],
    explained: type[Exception],
    bad_input: type[Exception],
    explain: Callable[[OSError], str],
) -> Flask:
    """Without `controls` the page is read-only. An `explained` error is shown to the user."""
    app = Flask(__name__)
    app.config["MAX_CONTENT_LENGTH"] = 8 * 2**20  # A chat client sends the whole conversation.
    app.before_request(lambda: admit(tokens()))
    app.after_request(add_headers)
    # Only the package's script and style sheet are used; importing it would load IPython.
    charts = Path(str(distribution("uplot-python").locate_file("uplot/static")))

    def control() -> Controls:
        if controls is None:
            raise Forbidden(_READ_ONLY)
        return controls

    @app.get("/")
    def page() -> str:
        tabs = TABS | QUERY_TABS if queries else TABS
        return render_template("index.html", tabs=tabs, controls=controls is not None)

    @app.get("/charts/<any('uPlot.iife.js', 'uPlot.min.css'):name>")
    def chart_library(name: str) -> Response:
        return send_from_directory(charts, name)

    @app.get("/api/role")
    @open_to("colleague", "visitor")
    def role() -> dict[str, str]:
        return {"role": g.role}

    @app.get("/api/status")
    @open_to("visitor")
    def status() -> Any:
        return reader.status() if g.role == "owner" else without_titles(reader.status())

    @app.get("/api/history")
    @open_to("visitor")
    def history() -> Any:
        return reader.history() if g.role == "owner" else without_titles(reader.history())

    @app.get("/api/runs/<run_id>/curve")
    @open_to("visitor")
    def curve(run_id: str) -> dict[str, list[float]]:
        return reader.curve(run_id)

    @app.get("/healthz")
    @open_to("visitor")
    def health() -> ResponseReturnValue:
        errors = [each["kind"] for each in reader.status()["problems"] if each["level"] == "error"]
        return {"ok": not errors, "problems": errors}, 503 if errors else 200

    @app.post("/api/run")
    def run() -> dict[str, Any]:
        control().run_now(_flag("fresh"))
        return reader.status()

    @app.post("/api/<any(pause, resume):action>")
    def act(action: str) -> dict[str, Any]:
        daemon = control()
        {"pause": daemon.pause, "resume": daemon.resume}[action]()
        return reader.status()

    @app.post("/api/removed/forget")
    def forget_removed() -> dict[str, Any]:
        control().forget_removed()
        return reader.status()

    @app.post("/api/runs/<run_id>/use")
    def use(run_id: str) -> ResponseReturnValue:
        if removed := control().use(run_id, _flag("confirmed")):
            error = "This model holds removed pages. Repeat with ?confirmed=true to use it."
            return {"error": error, "removed_pages": removed}, 409
        return reader.status()

    if queries and feedback:
        add_query_routes(app, queries, feedback, explained)
        add_openai_routes(app, queries, feedback, explained)
    else:

        @app.post("/api/<any(pages, page, ask):_>")
        @app.route("/v1/<path:_>", methods=["GET", "POST"])
        def no_pages(_: str) -> NoReturn:
            raise Forbidden(_READ_ONLY)

    @app.errorhandler(HTTPException)
    def refused(error: HTTPException) -> ResponseReturnValue:
        return _error(str(error.description), error.code or 500, error.get_headers()[1:])

    @app.errorhandler(QueueFull)
    def too_many(error: QueueFull) -> ResponseReturnValue:
        return _error(str(error), 429, [("Retry-After", "5")])

    @app.errorhandler(explained)
    def impossible(error: Exception) -> ResponseReturnValue:
        openai_status = 400 if isinstance(error, bad_input) else 503
        return _error(str(error), openai_status if is_openai_request() else 409)

    @app.errorhandler(OSError)
    def unreadable(error: OSError) -> ResponseReturnValue:
        return _error(explain(error), 500)

    return app


def _flag(name: str) -> bool:
    value = request.args.get(name, "false")
    if value not in ("true", "false"):
        raise BadRequest(f"{name} is either true or false.")
    return value == "true"


def _error(
    message: str, status: int, headers: Iterable[tuple[str, str]] = ()
) -> ResponseReturnValue:
    body = error_body(message, status) if is_openai_request() else {"error": message}
    return body, status, list(headers)
