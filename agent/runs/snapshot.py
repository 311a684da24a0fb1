"""What a run fixes at its start, so that a resume trains the same thing."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from agent.config import Config
from agent.runs.events import VERSION
from agent.runs.folders import Run
from agent.runs.record import RunRecord
from agent.storage import atomic

# These do not change what is learnt, so a resume takes them from today's config.
_LIVE_KEYS = {"max_minutes", "save_steps", "output_dir", "device", "processes", "keep_models"}


@dataclass(frozen=True, slots=True)
class StoredPage:
    identity: str
    text: str
    weight: float


def settings_of(config: Config) -> dict[str, dict[str, Any]]:
    return {
        "training": config.training.model_dump(mode="json", exclude=_LIVE_KEYS),
        "study": config.study.model_dump(mode="json"),
        "exam": config.exam.model_dump(mode="json", include={"enabled"}),
    }


def take_snapshot(
    run: Run, record: RunRecord, digests: Mapping[str, str], pages: Sequence[StoredPage]
) -> None:
    """The snapshot comes last: a run that has one has all that a resume needs."""
    run.store("run", record.model_dump())
    run.store("manifest", {"pages": digests})
    with atomic(run.snapshot) as folder:
        folder.mkdir()
        with (folder / "pages.hldp").open("w", encoding="utf-8", newline="") as file:
            file.writelines(page.text for page in pages)
        index = [(page.identity, len(page.text), page.weight) for page in pages]
        (folder / "index.json").write_text(json.dumps({"version": VERSION, "pages": index}))


def read_snapshot(run: Run) -> list[StoredPage]:
    index = json.loads((run.snapshot / "index.json").read_bytes())["pages"]
    with (run.snapshot / "pages.hldp").open(encoding="utf-8", newline="") as file:
        return [StoredPage(identity, file.read(size), weight) for identity, size, weight in index]


def restore_settings(run: Run, config: Config) -> tuple[Config, list[str]]:
    """Today's config with the run's own settings, and the keys in which the two differ."""
    kept, today = run.record().settings, settings_of(config)
    ignored = [
        f"{section}.{key}"
        for section, values in kept.items()
        for key, value in values.items()
        if today[section].get(key) != value
    ]
    sections = {name: getattr(config, name).model_copy(update=kept[name]) for name in kept}
    return config.model_copy(update=sections), ignored
