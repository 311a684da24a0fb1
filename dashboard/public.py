"""The status and the history for a visitor, who has no token. A message may quote any title."""

from typing import Any

# Text that is not listed is blanked, so a new field is private until it is named here.
_OWN_WORDS = {
    *("id", "parent", "status", "state", "stage", "kind", "level"),
    *("host", "model_name", "device", "cron", "timezone", "reason", "advice", "waiting"),
}
_OWN_WORDS_IN = {("gpu", "name"), ("problems", "title")}
_PLAIN_PROBLEMS = {"missed", "interrupted", "time", "quiet", "daemon", "disk", "webhook"}
_HIDDEN = "Sign in to see why."


def without_titles(value: Any, key: str = "", parent: str = "") -> Any:
    if isinstance(value, list):
        if key in ("worst_pages", "notes"):
            return []
        return [without_titles(each, key, parent) for each in value]
    if isinstance(value, dict):
        plain_problem = key == "problems" and value["kind"] in _PLAIN_PROBLEMS
        if plain_problem or key in ("headline", "model"):
            return value
        return {name: without_titles(each, name, key) for name, each in value.items()}
    if not isinstance(value, str) or key in _OWN_WORDS or (parent, key) in _OWN_WORDS_IN:
        return value
    return _HIDDEN if value and key in ("cause", "error", "export_error") else ""
