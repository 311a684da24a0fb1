"""Finding a model's files: in a local folder, in the cache, or on the Hub. Loads no torch."""

import hashlib
import json
import re
from pathlib import Path

from huggingface_hub import snapshot_download
from huggingface_hub.errors import HFValidationError, RepositoryNotFoundError

from agent.errors import AgentError, InputError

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


def locate(name: str, revision: str | None = None, weights: bool = True) -> Path:
    """The model's folder, downloaded if it must be. Without `weights`, config and tokenizer do."""
    if folder := cached(name, revision, weights):
        return folder
    way_out = "Set training.model_name to a Hub id that you can reach, or to a local folder."
    if not Path(name).is_absolute():
        try:
            folder = _snapshot(name, revision, weights, offline=False)
        except (HFValidationError, RepositoryNotFoundError):
            raise InputError(
                f"{name} is neither a folder nor a model open to you on the Hub. {way_out}"
            ) from None
        except Exception as error:
            cause = str(error).strip().partition("\n")[0]
            raise AgentError(
                f"The model {name} is not cached and could not be downloaded ({cause}). "
                f"Check the network and the disk. {way_out}"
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
        )
    )


def _complete(folder: Path, weights: bool) -> bool:
    needed = {"config.json", "tokenizer.json"}
    index = folder / "model.safetensors.index.json"
    if weights and index.exists():
        needed |= set(json.loads(index.read_bytes())["weight_map"].values())
    elif weights:
        needed.add("model.safetensors")
    return all((folder / file).exists() for file in needed)
