"""What a run fixes at its start, so that a resume trains the same thing."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from agent.config import Config
from agent.errors import DeadEndError
from agent.hashing import sha256
from agent.runs.damage import read_json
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


def changed_settings(record: RunRecord, today: Mapping[str, Mapping[str, Any]]) -> list[str]:
    """The keys in which a run's settings differ from those that `settings_of` gives today."""
    return [
        f"{section}.{key}"
        for section, values in record.settings.items()
        for key, value in values.items()
        if today[section].get(key) != value
    ]


def fingerprint_of(
    pages: Iterable[tuple[str, str, float]], settings: Mapping[str, Any], revision: str
) -> str:
    """Each page is its identity, its content hash and its weight."""
    return sha256(json.dumps([sorted(pages), settings, revision], sort_keys=True))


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
    index = (read_json(run.snapshot / "index.json") or {}).get("pages", [])
    with (run.snapshot / "pages.hldp").open(encoding="utf-8", errors="ignore", newline="") as file:
        pages = [StoredPage(identity, file.read(size), weight) for identity, size, weight in index]
    if not pages or len(pages[-1].text) != index[-1][1]:
        raise DeadEndError(f"{run.snapshot} is damaged. `run` or `train` starts afresh.")
    return pages


def restore_settings(run: Run, config: Config) -> tuple[Config, list[str]]:
    """Today's config with the run's own settings, and the keys in which the two differ."""
    kept, ignored = run.record().settings, changed_settings(run.record(), settings_of(config))
    sections = {name: getattr(config, name).model_copy(update=kept[name]) for name in kept}
    return config.model_copy(update=sections), ignored
