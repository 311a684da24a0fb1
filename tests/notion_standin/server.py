"""The stand-in's HTTP side: the token, the rate limit, latency and faults."""

import json
import math
import random
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import parse_qsl, quote, urlsplit

from tests.notion_standin.endpoints import Endpoints, Refusal

FAULTS = ("429", "529", "500", "502", "503", "504", "timeout", "drop", "torn", "html", "cursor")
"""The passing faults. `fail` also takes "blocked", "400", "401", "403", "404" and "proxy"."""
_CODES = {
    "400": "validation_error",
    "401": "unauthorized",
    "403": "restricted_resource",
    "404": "object_not_found",
    "429": "rate_limited",
    "500": "internal_server_error",
    "503": "service_unavailable",
    "504": "gateway_timeout",
    "529": "service_overload",
}
_RAW = {"502": 502, "html": 200, "proxy": 404}


class Exchange(NamedTuple):
    at: float
    method: str
    path: str
    arguments: dict
    status: int
    fault: str | None


@dataclass
class _Planned:
    kind: str
    path: str
    times: float
    after: int
    above_size: int


class StandIn(Endpoints):
    token = "ntn_" + "StandIn0" * 6

    def __init__(self, latency=0.0, requests_per_minute=None):
        """With `requests_per_minute`, it enforces that window, and three queries a second."""
        super().__init__()
        self.latency, self.requests_per_minute = latency, requests_per_minute
        self.retry_after = 0
        self.hang = 1.0
        """How long the "timeout" fault stays silent before it hangs up."""
        self.window = 60.0
        self.log = []
        self.on_request = None
        """Called with the path before each answer."""
        self.on_answer = None
        """Called with the method, path, status and body of each JSON answer."""
        self.files = {}
        self.downloads = []
        """The path and the headers of each request for a hosted file."""
        self.heal()
        self._lock = threading.RLock()
        self._closed = threading.Event()
        self._counts = {}

    def __enter__(self):
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.notion = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *_):
        self._closed.set()
        self._server.shutdown()
        self._server.server_close()

    @property
    def config(self):
        """The `notion` section of a config. Unless a rate is enforced, sync does not wait."""
        return {"base_url": self.url, "requests_per_minute": self.requests_per_minute or 600_000}

    def upload(self, name, data):
        """The fields of a file block, or of an entry in a files property. Data of None is lost."""
        path = f"/files/{len(self.files)}/{quote(name)}"
        self.files[path] = data
        hosted = {"url": self.url + path, "expiry_time": "2026-01-01T00:00:00.000Z"}
        return {"name": name, "type": "file", "file": hosted}

    def fail(self, kind, path="", times=math.inf, after=0, above_size=0):
        """Fail requests whose path, without dashes, holds `path`, once `after` have passed."""
        self._planned.append(_Planned(str(kind), path, times, after, above_size))

    def fail_randomly(self, share, kinds=FAULTS, seed=0):
        self._share, self._kinds, self._random = share, kinds, random.Random(seed)

    def heal(self):
        self._planned, self._share = [], 0

    def _fault(self, path, arguments):
        for plan in self._planned:
            fits = plan.kind != "cursor" or "start_cursor" in arguments
            large = int(arguments.get("page_size", 100)) > plan.above_size
            if fits and large and plan.times > 0 and plan.path in path.replace("-", ""):
                plan.after -= 1
                if plan.after < 0:
                    plan.times -= 1
                    return plan.kind
        if self._share and self._random.random() < self._share:
            kinds = [k for k in self._kinds if k != "cursor" or "start_cursor" in arguments]
            return self._random.choice(kinds)
        return None

    def _throttle(self, path):
        limits = (
            [("all", self.window, self.requests_per_minute)] if self.requests_per_minute else []
        )
        if limits and path.endswith("/query"):
            limits.append(("query", 1, 3))
        for name, seconds, allowed in limits:
            window, spent = divmod(time.monotonic(), seconds)
            self._counts[name, window] = self._counts.get((name, window), 0) + 1
            if self._counts[name, window] > allowed:
                raise Refusal(429, "rate_limited", {"Retry-After": math.ceil(seconds - spent)})

    def _respond(self, method, path, arguments, headers, fault):
        if headers.get("Authorization") != f"Bearer {self.token}":
            raise Refusal(401, "unauthorized")
        if not headers.get("Notion-Version"):
            raise Refusal(400, "missing_version")
        self._throttle(path)
        if fault == "blocked":
            reason = {"rate_limit_reason": "public_api_request_blocked"}
            raise Refusal(429, "rate_limited", additional_data=reason)
        if fault == "cursor":
            raise Refusal(400, "validation_error")
        if fault in _CODES:
            waits = {"Retry-After": self.retry_after} if fault in ("429", "529") else {}
            raise Refusal(int(fault), _CODES[fault], waits)
        return self.answer(method, path, arguments)

    def exchange(self, method, path, arguments, headers):
        """The fault, status, headers and body for one request."""
        if path in self.files:
            self.downloads.append((path, dict(headers)))
            return None, 503 if self.files[path] is None else 200, {}, self.files[path] or b""
        with self._lock:
            if self.on_request:
                self.on_request(path)
            if self.edited_lately:
                self.edited_lately = False
                self.advance(self.auto_advance)
            fault = self._fault(path, arguments)
            try:
                status, extra = 200, {}
                body = self._respond(method, path, arguments, headers, fault)
            except Refusal as refusal:
                status, extra, body = refusal.status, refusal.headers, refusal.body
            if self.on_answer:
                self.on_answer(method, path, status, body)
            status = _RAW.get(fault, status)
            self.log.append(Exchange(time.monotonic(), method, path, arguments, status, fault))
            extra["Date"] = formatdate(self.now(), usegmt=True)
        self._closed.wait(self.hang if fault == "timeout" else self.latency)
        data = b"<html>Try again</html>" if fault in _RAW else json.dumps(body).encode()
        return fault, status, extra, data


class _Server(ThreadingHTTPServer):
    request_queue_size = 64


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(ConnectionError):  # Tests kill clients.
            super().handle()

    def do_GET(self):
        url = urlsplit(self.path)
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        arguments = json.loads(sent) if sent else dict(parse_qsl(url.query))
        fault, status, headers, data = self.server.notion.exchange(
            self.command, url.path, arguments, self.headers
        )
        self.close_connection |= fault in ("timeout", "drop", "torn")
        if fault not in ("timeout", "drop"):
            headers.update({"Content-Type": "application/json", "Content-Length": len(data)})
            lines = [f"HTTP/1.1 {status} -", *(f"{k}: {v}" for k, v in headers.items()), "", ""]
            sent = data[: len(data) // 2] if fault == "torn" else data
            self.wfile.write("\r\n".join(lines).encode() + sent)

    do_POST = do_GET
