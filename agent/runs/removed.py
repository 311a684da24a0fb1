"""Pages that were deleted or excluded: which runs hold them, and striking their names."""

import json
import re
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from pathlib import Path

from agent.hashing import digest, sha256
from agent.runs.damage import DamagedError
from agent.runs.events import Event, read_events
from agent.runs.exports import exports_of
from agent.runs.folders import Run, list_runs
from agent.storage import write_text

_HASHED = "sha256:"
_NAMELESS = re.compile(rf"[0-9a-f]{{32}}|{_HASHED}[0-9a-f]{{64}}")
FingerprintOf = Callable[[str], str]


def nameless(identity: str) -> str:
    """What a manifest keeps of a removed page. A Notion id says nothing, but a path is a title."""
    return identity if _NAMELESS.fullmatch(identity) else _HASHED + sha256(identity)


def is_path(identity: str) -> bool:
    return nameless(identity).startswith(_HASHED)


def trained_pages(run: Run) -> dict[str, str]:
    """Identity to content hash, for each page that the run was given."""
    return (run.load("manifest") or {}).get("pages", {})


def record_fingerprints(run: Run, pages: Mapping[str, str]) -> None:
    run.store("fingerprints", {"pages": {nameless(i): each for i, each in pages.items() if each}})


def trained_fingerprints(run: Run) -> dict[str, str]:
    """By `nameless` identity. A run of 0.1.0 has none."""
    return (run.load("fingerprints") or {}).get("pages", {})


def holds_text(run: Run) -> bool:
    """Whether its pages are still stored: as a model, a snapshot or an export."""
    return run.adapter.is_dir() or run.snapshot.is_dir() or bool(exports_of(run))


def removed_pages(run: Run) -> int:
    """How many of the run's pages were gone when its corpus was last read."""
    return (run.load("removed") or {}).get("pages", 0)


def missing_pages(run: Run, identities: Collection[str]) -> set[str]:
    """The keys of the run's manifest that name none of `identities`."""
    missing = {key for key in trained_pages(run) if key not in identities}
    if any(key.startswith(_HASHED) for key in missing):  # Such a page may have come back.
        missing.difference_update(map(nameless, identities))
    return missing


def not_renamed(
    run: Run, missing: set[str], identities: Collection[str], fingerprint_of: FingerprintOf
) -> set[str]:
    """Those of `missing` whose text is not found among `identities` under a new name."""
    before = trained_fingerprints(run) if missing else {}
    if not any(nameless(key) in before for key in missing):
        return missing
    new = {fingerprint_of(i) for i in identities if is_path(i) and nameless(i) not in before}
    return {key for key in missing if before.get(nameless(key)) not in new}


def mark_removed(
    output: Path, corpus: Path, identities: Collection[str], fingerprint_of: FingerprintOf
) -> None:
    """Record what the runs on `corpus` hold beyond `identities`, its pages today."""
    runs = list_runs(output)
    for run in runs:
        # A live run is writing its files, and a snapshot has the names anyway.
        is_over = bool(run != runs[-1] or run.outcome()) and not run.snapshot.exists()
        with suppress(
            *[DamagedError] * (not holds_text(run))
        ):  # Old history must not stop a night.
            if run.corpus == corpus:
                _mark(run, identities, fingerprint_of, is_over)


def _mark(run: Run, live: Collection[str], fingerprint_of: FingerprintOf, is_over: bool) -> None:
    missing = missing_pages(run, live)
    gone = not_renamed(run, missing, live, fingerprint_of) if holds_text(run) else missing
    before = run.load("removed") or {"pages": 0}
    record = {**before, "pages": len(gone)}
    if missing and is_over:
        record["struck"] = digest(" ".join(sorted(map(nameless, missing))))
        if record["struck"] != before.get("struck"):
            _strike_pages(run, missing)
    if record != before:
        run.store("removed", record)


def _strike_pages(run: Run, missing: set[str]) -> None:
    def edit(event: Event) -> Event:
        if event["type"] != "exam":
            return event
        kept = [page for page in event["worst_pages"] if page["identity"] not in missing]
        return {**event, "worst_pages": kept}

    _edit_events(run, edit)
    if (exam := run.load("exam")) and not missing.isdisjoint(exam["pages"]):
        kept = {key: score for key, score in exam["pages"].items() if key not in missing}
        run.store("exam", {**exam, "pages": kept})
    manifest = run.load("manifest") or {}
    pages = {nameless(k) if k in missing else k: each for k, each in manifest["pages"].items()}
    if pages != manifest["pages"]:
        run.store("manifest", {**manifest, "pages": pages})


def strike_names(run: Run, names: re.Pattern[str]) -> None:
    """A message may name a file that could not be read."""

    def edit(event: Event) -> Event:
        texts = {key: event[key] for key in ("message", "error") if event.get(key)}
        return event | {key: names.sub("[forgotten]", text) for key, text in texts.items()}

    _edit_events(run, edit)


def _edit_events(run: Run, edit: Callable[[Event], Event]) -> None:
    events = read_events(run.events)
    if (edited := list(map(edit, events))) != events:
        write_text(run.events, "".join(json.dumps(event) + "\n" for event in edited))
