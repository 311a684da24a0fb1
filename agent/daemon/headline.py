"""The status in a few words, for the page and `status` alike. It names no page."""

from typing import Any, Literal, TypedDict

STAGES = {
    "sync": "Syncing Notion",
    "reading": "Reading the pages",
    "loading": "Loading the model",
    "lessons": "Writing lessons",
    "training": "Training",
    "exam": "Examining the new model",
    "export": "Exporting the current model",
}
_OLD_MIRROR_DAYS = 2
Tone = Literal["good", "busy", "neutral", "warn", "bad"]
Words = tuple[str, Tone, str, str]


class Headline(TypedDict):
    kind: str
    tone: Tone
    title: str
    detail: str


def headline(status: dict[str, Any]) -> Headline:
    words = {"running": _running, "idle": _idle}.get(status["state"], _held_up)
    kind, tone, title, detail = words(status)
    return Headline(kind=kind, tone=tone, title=title, detail=detail)


def _running(status: dict[str, Any]) -> Words:
    daemon, stage, progress, run = (status[k] for k in ("daemon", "stage", "progress", "run"))
    if daemon.get("paused") and daemon["working"]:
        return "pausing", "busy", "Pausing", "Saving a checkpoint first."
    ended = run and run["status"] != "running" and (run["updated_at"] or 0)
    if ended and ended >= daemon["working_since"]:
        return "finishing", "busy", "Finishing", ""
    detail = _steps(status) if stage == "training" else ""
    if progress:
        total = f"of {progress['total']:,}" if progress["total"] else "so far"
        detail = f"{progress['done']:,} {total}"
    elif stage == "loading":
        detail = "A first download can take many minutes."
    return "running", "busy", STAGES.get(stage, (stage or "starting").capitalize()), detail


def _held_up(status: dict[str, Any]) -> Words:
    state, daemon, unfinished = status["state"], status["daemon"], status["unfinished"]
    if state == "waiting":
        return "waiting", "warn", "Waiting", daemon["waiting"] or "The run is about to start."
    saved = unfinished and unfinished["checkpoint"] and status["step"]
    steps = f"{_steps(status)} is saved. " if saved and status["run"]["status"] == "paused" else ""
    if state == "paused" and daemon["state"] == "running" and daemon["paused"]:
        return "paused", "warn", "Paused", f"{steps}No run starts until you resume."
    if state == "paused":
        return "paused", "warn", "Paused", steps + unfinished["advice"]
    return "interrupted", "bad", "Interrupted", unfinished["advice"]


def _idle(status: dict[str, Any]) -> Words:
    model, kinds = status["model"], {problem["kind"] for problem in status["problems"]}
    errors = {problem["kind"] for problem in status["problems"] if problem["level"] == "error"}
    if "damaged" in errors:
        return "attention", "bad", "Needs attention", "A stored file is damaged."
    about = _describe_model(status)
    if errors:
        return "attention", "bad", "Needs attention", about
    if not model:
        return "no_model", "neutral", "No current model", "The next run trains one."
    if model["origin"] == "rolled_back":
        stays = "It stays until a run has new pages or settings to train."
        lacks = f" Not in it: {_lacks(model)}." if _lacks(model) else ""
        return "rolled_back", "warn", "Rolled back", f"{about}{lacks} {stays}"
    if model["checking"]:
        return "checking", "neutral", "Checking the pages", about
    if lacks := _lacks(model):
        return "behind", "warn", "Changes are waiting", f"{about} Not trained yet: {lacks}."
    if model["cut_short"]:
        return "cut_short", "warn", "Partly trained", about
    synced_at = status["mirror"]["synced_at"] or status["now"]
    if kinds & {"sync", "day_sync"} or status["now"] - synced_at > _OLD_MIRROR_DAYS * 86400:
        return "old_mirror", "warn", "Behind Notion", f"{about} The mirror may lack recent edits."
    if model["waiting"]:
        return "up_to_date", "good", "Up to date", f"{about} It has today's pages."
    last = status["run"]
    if last["status"] == "unchanged" or (last["id"] == model["id"] and not last["resumed"]):
        return "up_to_date", "good", "Up to date", f"{about} That is as of the last run."
    return "idle", "neutral", "Idle", f"{about} Its pages cannot be checked from here."


def _describe_model(status: dict[str, Any]) -> str:
    if not (own := status["current_model"]):
        return "There is no current model."
    origin = (status["model"] or {}).get("origin")
    text = f"Run {own['id']}, on {own['model_name']}, is the current model"
    if origin == "rolled_back":
        text += f": it was rolled back to, in place of {status['newer_run']['id']}"
    elif origin == "chosen":
        text += ", by your choice"
    return f"{text}. It failed its exam." if own["status"] == "rejected" else f"{text}."


def _lacks(model: dict[str, Any]) -> str:
    pages = [f"{pages_text(n)} {word}" for word, n in (model["waiting"] or {}).items() if n]
    return ", ".join([*pages, *(f"the new {key}" for key in model["changed_settings"])])


def _steps(status: dict[str, Any]) -> str:
    return f"Step {status['step']:,} of {status['total_steps']:,}" if status["step"] else ""


def pages_text(count: int) -> str:
    return "1 page" if count == 1 else f"{count:,} pages"
