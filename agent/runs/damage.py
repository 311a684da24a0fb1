"""Stored files that a failing disk or a broken copy has cut short."""

import json
from functools import lru_cache
from pathlib import Path
from typing import Any

from agent.errors import AgentError
from agent.runs.events import VERSION

_ADAPTER_FILES = ("adapter_model.safetensors", "adapter_config.json", "tokenizer.json")


class DamagedError(AgentError):
    def __init__(self, file: Path, way_out: str) -> None:
        super().__init__(f"{file} is damaged. Restore it from a backup, or {way_out}.")


def read_json(file: Path) -> dict[str, Any] | None:
    """One of our records, without its version. None if it is missing or damaged."""
    try:
        record: dict[str, Any] = json.loads(file.read_bytes())
        newer = record.pop("version") > VERSION
    except (FileNotFoundError, ValueError, KeyError, TypeError, AttributeError):
        return None
    if newer:
        raise AgentError(f"{file} was written by a newer hldp-agent. Upgrade this one.")
    return record


def damaged_file(adapter: Path) -> Path | None:
    """A file that the adapter lacks, or that ends too soon. Reads only their headers and ends."""
    for file in {*(adapter / name for name in _ADAPTER_FILES), *adapter.glob("*.json")}:
        try:
            status = file.stat()
            if not _is_whole(file, status.st_size, status.st_mtime_ns):
                return file
        except FileNotFoundError:
            return file
    return None


@lru_cache(maxsize=64)
def _is_whole(file: Path, size: int, modified: int) -> bool:
    with file.open("rb") as stream:
        if file.suffix == ".json":
            stream.seek(max(0, size - 8))
            return stream.read().rstrip().endswith(b"}")
        # safetensors' own check would load numpy or torch into the daemon.
        length = int.from_bytes(stream.read(8), "little")
        try:
            header = json.loads(stream.read(min(length, 2**26)))
        except ValueError:
            return False
    ends = [entry["data_offsets"][1] for entry in header.values() if "data_offsets" in entry]
    return bool(8 + length + max(ends, default=0) == size)
