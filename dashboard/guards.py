"""Who may ask, and what the browser may do with the answer."""

from collections.abc import Callable
from hmac import compare_digest
from ipaddress import ip_address
from typing import Literal, TypeVar
from urllib.parse import urlsplit

from flask import Response, current_app, g, request
from werkzeug.datastructures import HeaderSet, WWWAuthenticate
from werkzeug.exceptions import Forbidden, Unauthorized

from dashboard.interface import Tokens

Role = Literal["owner", "colleague", "visitor"]
View = TypeVar("View", bound=Callable[..., object])

_PAGE_FILES = ("page", "static", "chart_library")
_SIGNED_IN = "hldp_agent_signed_in"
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


def open_to(*roles: Role) -> Callable[[View], View]:
    """A route without this is the owner's alone."""

    def mark(view: View) -> View:
        vars(view)["roles"] = roles
        return view

    return mark


def is_openai_request() -> bool:
    return request.path.startswith("/v1/")


def admit(tokens: Tokens) -> None:
    """Set `g.role`, or refuse the request."""
    if is_openai_request() and request.method == "OPTIONS":
        return  # A browser asks this first, and never with a token.
    g.role = _role(tokens)
    # No browser adds a bearer token by itself, so a chat client on another site was given it.
    chat_client = is_openai_request() and request.authorization and request.authorization.token
    if request.method not in ("GET", "HEAD") and _is_cross_site() and not chat_client:
        raise Forbidden("Another site may not control this dashboard. Use its own page.")
    if g.role == "owner" or request.endpoint in (None, *_PAGE_FILES):
        return
    if g.role in getattr(current_app.view_functions[request.endpoint], "roles", ()):
        return
    if g.role == "colleague":
        raise Forbidden("ASK_TOKEN may only ask and read sources. This needs the owner's token.")
    raise _unauthorized(tokens)


def add_headers(response: Response) -> Response:
    response.headers.update(_HEADERS)
    response.headers.setdefault("Cache-Control", "no-store")
    if is_openai_request():
        response.access_control_allow_origin = "*"
        response.access_control_allow_headers = HeaderSet(request.access_control_request_headers)
    if request.endpoint == "page" and "token" in request.args and "role" in g:
        response.set_cookie(_SIGNED_IN, "1", max_age=400 * 86400, httponly=True, samesite="Lax")
    return response


def _role(tokens: Tokens) -> Role:
    secret = _secret()
    # First, so that one value given to both tokens does not make every colleague the owner.
    if tokens.ask and compare_digest(secret, tokens.ask.encode()):
        return "colleague"
    if compare_digest(secret, tokens.owner.encode()):
        return "owner"
    # The page's own files hold nothing private. They ask for a password only so that the browser
    # learns it, and one that came by a sign-in link has no need to.
    if request.endpoint in _PAGE_FILES and _SIGNED_IN in request.cookies:
        return "visitor"
    if not tokens.visitors or (secret and request.endpoint not in _PAGE_FILES):
        raise _unauthorized(tokens)
    # A site that points its own name at 127.0.0.1 still sends that name.
    if not (_is_loopback(request.host) and ip_address(request.remote_addr or "::").is_loopback):
        raise Forbidden("Without a token, this dashboard answers to localhost only.")
    return "visitor"


def _secret() -> bytes:
    if request.endpoint == "page" and "token" in request.args:
        return request.args["token"].encode()
    if not (given := request.authorization):
        return b""
    # WSGI gives a header's bytes as Latin-1.
    return given.token.encode("latin-1") if given.token else (given.password or "").encode()


def _unauthorized(tokens: Tokens) -> Unauthorized:
    given = request.authorization
    # A basic challenge makes a browser ask for a password.
    scheme = "bearer" if tokens.visitors or (given and given.token) else "basic"
    return Unauthorized(
        "This needs a valid token. Open the sign-in link that `serve` printed, or give "
        "DASHBOARD_TOKEN or ASK_TOKEN as a bearer token, or as the password with any user name.",
        www_authenticate=WWWAuthenticate(scheme, {"realm": "hldp-agent", "charset": "UTF-8"}),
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
