"""The config as it changes under a running daemon."""

from collections.abc import Sequence
from pathlib import Path

from agent.config import FILE_NAME, Config, load_config
from agent.daemon.state import folder
from agent.errors import InputError
from agent.storage import write_text


class Settings:
    """The last good config, and why the file's present one is not in use."""

    def __init__(self, config: Config, file: Path | None, overrides: Sequence[str]) -> None:
        self.config = config
        self.error: str | None = None
        self._file = (file or Path(FILE_NAME)).absolute()
        self._overrides = overrides
        self._had_file = self._file.exists()

    def reload(self) -> None:
        # Once there is a file, losing it is a fault: the defaults would sync excluded pages.
        self._had_file = self._had_file or self._file.exists()
        if not self._had_file:
            return
        try:
            fresh = load_config(self._file, self._overrides)
        except InputError as error:
            self.error = str(error)
            return
        if fresh.training.output_dir != self.config.training.output_dir:
            self.error = "training.output_dir has changed. Restart `serve` to use the new folder."
            return
        moved = fresh.dashboard != self.config.dashboard
        self.error = "The dashboard's address changes when `serve` is restarted." if moved else None
        self.config = fresh.model_copy(update={"dashboard": self.config.dashboard})


def freeze(config: Config, name: str = "run-config.json") -> Path:
    """Write the config for a child, which must not read a file that has since been broken."""
    file = folder(config.training.output_dir) / name
    write_text(file, config.model_dump_json(exclude={"schedule": {"webhook_url"}}, indent=2))
    return file
