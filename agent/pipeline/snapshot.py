"""What a run fixes at its start, so that a resume trains the same thing."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from agent.config import Config
from agent.corpus.reading import Corpus, CorpusPage, read_corpus
from agent.errors import InputError
from agent.runs.events import VERSION
from agent.runs.folders import Run
from agent.storage import atomic, portable

HIGH_QUALITY_WEIGHT = 2
# These do not change what is learnt, so a resume takes them from today's config.
_LIVE_KEYS = {"max_minutes", "save_steps", "output_dir", "device", "processes", "keep_models"}


@dataclass(frozen=True, slots=True)
class StoredPage:
    identity: str
    text: str
    weight: float


def read_trainable(folder: Path, config: Config) -> Corpus:
    corpus = read_corpus(folder, config)
    corpus.pages[:] = [page for page in corpus.pages if page.weight > 0]
    if not corpus.pages:
        raise InputError("corpus.weights gives every page the weight 0. Raise one of them.")
    return corpus


def weighted(pages: Sequence[CorpusPage]) -> list[StoredPage]:
    return [
        StoredPage(
            p.identity, p.text, p.weight * (HIGH_QUALITY_WEIGHT if p.page.high_quality else 1)
        )
        for p in pages
    ]


def settings_of(config: Config) -> dict[str, dict[str, Any]]:
    return {
        "training": config.training.model_dump(mode="json", exclude=_LIVE_KEYS),
        "study": config.study.model_dump(mode="json"),
        "exam": config.exam.model_dump(mode="json", include={"enabled"}),
    }


def fingerprint(pages: Sequence[CorpusPage], config: Config, revision: str) -> str:
    contents = sorted((page.identity, page.digest, page.weight) for page in pages)
    facts = [contents, settings_of(config), revision]
    return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()


def take_snapshot(
    run: Run, corpus: Path, pages: Sequence[CorpusPage], config: Config, **record: Any
) -> None:
    """The snapshot comes last: a run that has one has all that a resume needs."""
    record |= {"corpus": portable(corpus, run.output), "settings": settings_of(config)}
    run.store("run", record)
    run.store("manifest", {"pages": {page.identity: page.digest for page in pages}})
    stored = weighted(pages)
    with atomic(run.snapshot) as folder:
        folder.mkdir()
        with (folder / "pages.hldp").open("w", encoding="utf-8", newline="") as file:
            file.writelines(page.text for page in stored)
        index = [(page.identity, len(page.text), page.weight) for page in stored]
        (folder / "index.json").write_text(json.dumps({"version": VERSION, "pages": index}))


def read_snapshot(run: Run) -> list[StoredPage]:
    index = json.loads((run.snapshot / "index.json").read_bytes())["pages"]
    with (run.snapshot / "pages.hldp").open(encoding="utf-8", newline="") as file:
        return [StoredPage(identity, file.read(size), weight) for identity, size, weight in index]


def restore_settings(run: Run, config: Config) -> tuple[Config, list[str]]:
    """Today's config with the run's own settings, and the keys in which the two differ."""
    kept, today = (run.load("run") or {})["settings"], settings_of(config)
    ignored = [
        f"{section}.{key}"
        for section, values in kept.items()
        for key, value in values.items()
        if today[section].get(key) != value
    ]
    sections = {name: getattr(config, name).model_copy(update=kept[name]) for name in kept}
    return config.model_copy(update=sections), ignored
