"""Tells another system how the night went."""

import json
import socket
from http.client import HTTPException
from typing import Any
from urllib.error import HTTPError
from urllib.request import Request, urlopen

from tenacity import Retrying, stop_after_attempt, wait_fixed

from agent.daemon import limits

_NEWS = {
    "promoted": "a new model is current",
    "rejected": "the new model failed its exam, so the current one stays",
    "failed": "the run failed",
    "missed": "a night was missed",
}


def news(status: str, run: dict[str, Any] | None) -> dict[str, Any] | None:
    """What to post about a night; None if it was uneventful.

    It holds fixed words and numbers only: a run's own messages can quote a page's title.
    """
    run = run or {}
    sync_failed = bool((run.get("synced") or {}).get("error"))
    items = [_NEWS[status]] if status in _NEWS else []
    items += ["Notion could not be synced"] if sync_failed else []
    if not items:
        return None
    host = socket.gethostname()
    score = ((run.get("exam") or {}).get("scores") or {}).get("new", {}).get("generated")
    return {
        "version": 1,
        "status": status,
        "run": run.get("id"),
        "host": host,
        "sync_failed": sync_failed,
        "exam": {name: int(score[name]) for name in ("correct", "total")} if score else None,
        "text": f"hldp-agent on {host}: {'; '.join(items)}.",
    }


def deliver(url: str, body: dict[str, Any]) -> str | None:
    """Post `body`. Returns why that failed, or None."""
    retrying = Retrying(
        stop=stop_after_attempt(3), wait=wait_fixed(limits.WEBHOOK_SECONDS), reraise=True
    )
    # No message repeats the address, which is often a secret.
    try:
        retrying(_post, url, json.dumps(body).encode())
    except HTTPError as error:
        return f"Its server answered {error.code}."
    except (OSError, HTTPException, ValueError) as error:
        cause = type(getattr(error, "reason", error)).__name__
        return f"Its server could not be reached ({cause})."
    return None


def _post(url: str, body: bytes) -> None:
    headers = {"Content-Type": "application/json", "User-Agent": "hldp-agent"}
    urlopen(Request(url, body, headers), timeout=limits.WEBHOOK_SECONDS).close()
