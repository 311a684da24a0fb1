"""Tells another system how the night went."""

import socket
from typing import Any

import httpx
from tenacity import Retrying, stop_after_attempt, wait_fixed

from agent.daemon import constants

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
    items += ["the export failed"] if run.get("export_error") else []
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
        stop=stop_after_attempt(3), wait=wait_fixed(constants.WEBHOOK_SECONDS), reraise=True
    )
    # No message repeats the address, which is often a secret.
    try:
        retrying(_post, url, body)
    except httpx.HTTPStatusError as error:
        return f"Its server answered {error.response.status_code}."
    except (httpx.HTTPError, httpx.InvalidURL, ValueError) as error:
        return f"Its server could not be reached ({type(error).__name__})."
    return None


def _post(url: str, body: dict[str, Any]) -> None:
    httpx.post(url, json=body, timeout=constants.WEBHOOK_SECONDS).raise_for_status()
