"""Who may ask, and what the browser may do with the answer."""

from hmac import compare_digest
from ipaddress import ip_address
from urllib.parse import urlsplit

from flask import Response, request
from werkzeug.datastructures import WWWAuthenticate
from werkzeug.exceptions import Forbidden, Unauthorized

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


def admit(token: str | None) -> None:
    """Refuse the request unless it is the user's own."""
    if token:
        _check_token(token)
    elif not _is_loopback(request.host):
        # A site that points its own name at 127.0.0.1 still sends that name.
        raise Forbidden(
            "This dashboard answers to localhost only. Set DASHBOARD_TOKEN to use another name."
        )
    if request.method not in ("GET", "HEAD") and _is_cross_site():
        raise Forbidden("Another site may not control this dashboard. Use its own page.")


def add_headers(response: Response) -> Response:
    response.headers.update(_HEADERS)
    response.headers.setdefault("Cache-Control", "no-store")
    return response


def _check_token(token: str) -> None:
    # Browsers keep a password for one origin, while a cookie would go to every port of the host.
    given = request.authorization
    secret = (given.token or given.password or "") if given else ""
    if not compare_digest(secret.encode(), token.encode()):
        raise Unauthorized(
            "Give DASHBOARD_TOKEN as the password, with any user name, or as a bearer token.",
            www_authenticate=WWWAuthenticate("basic", {"realm": "hldp-agent", "charset": "UTF-8"}),
        )


def _is_loopback(host: str) -> bool:
    try:
        name = urlsplit(f"//{host}").hostname or ""
        return name == "localhost" or ip_address(name).is_loopback
    except ValueError:
        return False


def _is_cross_site() -> bool:
    """A browser sends one of these two headers with every write; curl sends neither."""
    if site := request.headers.get("Sec-Fetch-Site"):
        return site != "same-origin"
    return request.origin is not None and request.origin.partition("://")[2] != request.host
