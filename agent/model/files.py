"""Finding a model's files: in a local folder, in the cache, or on the Hub. Loads no torch."""

import hashlib
import json
import re
from contextlib import suppress
from pathlib import Path

from huggingface_hub import snapshot_download
from huggingface_hub.errors import (
    HFValidationError,
    RemoteEntryNotFoundError,
    RepositoryNotFoundError,
)

from agent.errors import AgentError, InputError
from agent.model.download import NoBar, Progress, download

_SMALL_FILES = ["*.json", "*.txt", "*.jinja", "tokenizer.model"]
_QWEN_RESEARCH = (
    "qwen-research (non-commercial use only; Qwen/Qwen2.5-1.5B and Qwen/Qwen3-4B-Base are "
    "Apache-2.0)"
)
_APACHE = re.compile(r"Qwen/Qwen2\.5-(0\.5|1\.5|7|14|32)B|Qwen/Qwen3-\d|HuggingFaceTB/SmolLM2-")


def licence(name: str) -> str:
    if name.startswith("Qwen/Qwen2.5-3B"):
        return _QWEN_RESEARCH
    return "Apache-2.0" if _APACHE.match(name) else "stated on its model card"


def cached(name: str, revision: str | None = None, weights: bool = True) -> Path | None:
    """The model's folder, if all of it is on this machine. Never asks the Hub."""
    folder = Path(name)
    if not folder.is_absolute():
        try:
            folder = _snapshot(name, revision, weights, offline=True)
        except (OSError, ValueError):
            return None
    return folder if _complete(folder, weights) else None


def locate(
    name: str,
    revision: str | None = None,
    weights: bool = True,
    key: str = "training.model_name",
    progress: Progress | None = None,
) -> Path:
    """The model's folder, downloaded if it must be. Without `weights`, config and tokenizer do.

    `key` is the setting that names it.
    """
    if folder := cached(name, revision, weights):
        return folder
    way_out = f"Set {key} to a Hub id that you can reach, or to a local folder."
    if not Path(name).is_absolute():
        try:
            folder = _snapshot(name, revision, weights=False, offline=False)
            if weights and _complete(folder, weights=False):
                with suppress(RemoteEntryNotFoundError):  # It has no safetensors.
                    download(name, folder, _weight_files(folder), progress)
                    _snapshot(name, folder.name, weights=True, offline=False)
        except (HFValidationError, RepositoryNotFoundError):
            raise InputError(
                f"{name} is neither a folder nor a model open to you on the Hub. {way_out}"
            ) from None
        except Exception as error:
            cause = str(error).strip().partition("\n")[0]
            raise AgentError(
                f"The model {name} is not cached and could not be downloaded ({cause}). "
                f"Check the network and the disk, and try again: it goes on from there. {way_out}"
            ) from None
    if not folder or not _complete(folder, weights):
        raise InputError(
            f"{name} does not hold a whole model (config.json, tokenizer.json and safetensors "
            f"weights). {way_out}"
        )
    return folder


def revision_of(name: str, folder: Path) -> str:
    """The Hub commit, or for a local folder a digest that changes with its files."""
    if not Path(name).is_absolute():
        return folder.name
    files = sorted([*folder.glob("*.safetensors"), *folder.glob("*.json")])
    stamps = [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files]
    return hashlib.sha256(repr(stamps).encode()).hexdigest()[:40]


def _snapshot(name: str, revision: str | None, weights: bool, offline: bool) -> Path:
    patterns = _SMALL_FILES + ["model*.safetensors"] * weights
    return Path(
        snapshot_download(
            name,
            revision=revision,
            allow_patterns=patterns,
            ignore_patterns="*/*",
            local_files_only=offline,
            tqdm_class=NoBar,
        )
    )


def _weight_files(folder: Path) -> set[str]:
    index = folder / "model.safetensors.index.json"
    if index.exists():
        return set(json.loads(index.read_bytes())["weight_map"].values())
    return {"model.safetensors"}


def _complete(folder: Path, weights: bool) -> bool:
    needed = {"config.json", "tokenizer.json", *(_weight_files(folder) if weights else ())}
    return all((folder / file).exists() for file in needed)
