"""run.json: what a run fixed at its start."""

from typing import Any

from pydantic import BaseModel


class RunRecord(BaseModel, frozen=True):
    corpus: str
    """The folder of its pages, as `storage.portable` gives it."""
    settings: dict[str, dict[str, Any]]
    """The config's keys that change what is learnt, by section."""
    revision: str
    """Of the base model."""
    fingerprint: str
    """A hash of the pages, the settings and the revision."""
    promote: bool
    seconds: float
    """The time that it was given."""

    @property
    def model_name(self) -> str:
        return str(self.settings["training"]["model_name"])

    @property
    def use_4bit(self) -> bool:
        return bool(self.settings["training"]["use_4bit"])
