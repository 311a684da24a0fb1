"""What every command starts with: files that only their owner can read, no `forget` half done."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from agent.config import Config
from agent.errors import AgentError, BusyError
from agent.hashing import digest
from agent.storage import OTHERS, make_private, portable

logger = logging.getLogger(__name__)
_BUNDLED_SAMPLE = (Path(__file__).parent.parent / "sample").resolve()
_LOCKS = (".*.lock", ".*.holder")
_RECORDS = (".notion.sqlite*", ".excluded.json", ".matched.json")
_IN_CORPUS = ("notion", "imported", "sample", *_RECORDS, *_LOCKS)
_IN_OUTPUT = ("runs", "cache", "daemon", "current", "previous", "sync.json", *_LOCKS)


@contextmanager
def private_project(config: Config) -> Iterator[None]:
    """The umask also covers what libraries and child processes write."""
    before = os.umask(OTHERS)
    try:
        _close_to_others(config)
        if journal_file(config).exists():
            _finish_forgetting(config)
        yield
        _close_to_others(config)  # A copied file keeps its mode, whatever the umask.
    finally:
        os.umask(before)


def journal_file(config: Config) -> Path:
    """Exists while a page is being forgotten. It is the file of one corpus and one output."""
    output = config.training.output_dir
    return output / f".forgetting-{digest(portable(config.corpus.dir.resolve(), output))}.json"


def _close_to_others(config: Config) -> None:
    """0.1.0 left these open. A folder that also holds files of the user's keeps its mode."""
    output = config.training.output_dir
    if make_private(output / "runs"):
        _close_exports(output)
    for folder, patterns in ((config.corpus.dir, _IN_CORPUS), (output, _IN_OUTPUT)):
        with suppress(OSError):
            ours = {path for pattern in patterns for path in folder.glob(pattern)}
            ours = {path for path in ours if path.resolve() != _BUNDLED_SAMPLE}
            for path in [folder] * (bool(ours) and ours == {*folder.iterdir()}) + [*ours]:
                make_private(path)
    if (config.folder / ".env").is_file():  # Some people give that name to a virtual environment.
        make_private(config.folder / ".env")


def _close_exports(output: Path) -> None:
    from agent.runs.exports import exports_of
    from agent.runs.folders import list_runs

    for run in list_runs(output):
        with suppress(AgentError):  # The command that needs a damaged file will name it.
            for folder in exports_of(run):
                make_private(folder)


def _finish_forgetting(config: Config) -> None:
    from agent.pipeline.forget import finish_forgetting

    try:
        finish_forgetting(config)
        logger.warning("Finished a `forget` that had been interrupted.")
    except BusyError:  # That `forget` is still at work.
        pass
    except (AgentError, OSError) as error:
        logger.error("A `forget` is unfinished, and each command will try again: %s", error)
