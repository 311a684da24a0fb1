"""What a night would find in the corpus and the export, were it to start now."""

from dataclasses import dataclass, field

from agent.config import Config
from agent.corpus.listing import unmatched_exclusions
from agent.corpus.sync_index import last_synced
from agent.errors import AgentError
from agent.pipeline.page_changes import Comparer
from agent.runs.damage import DamagedError
from agent.runs.folders import Run
from agent.storage import explain


@dataclass
class Findings:
    changes: dict[str, int] | None = None
    """Against the model. None if there is none, or if its pages are not this config's."""
    synced_at: float | None = None
    unmatched: list[str] = field(default_factory=list)
    """The exclusions that match nothing."""
    exported: bool = False
    """`export.to` is known to hold the model, or to be unset."""
    damage: str | None = None
    """Names a record of the model's run that cannot be read."""
    error: str | None = None


def find(config: Config, model: Run | None, comparer: Comparer) -> Findings:
    found = Findings(unmatched=unmatched_exclusions(config))
    try:
        own = not model or _is_own(model, config)
        found.exported = own and _is_exported(config)
        found.synced_at = last_synced(config.corpus.dir)
        if own and model and (folder := model.corpus) and folder.is_dir():
            found.changes = comparer.changes(model, folder, config)
    except DamagedError as error:
        found.damage = str(error)
    except AgentError as error:
        found.error = str(error)
    except OSError as error:
        found.error = explain(error)
    return found


def _is_exported(config: Config) -> bool:
    if not config.export.to:
        return True
    from agent.export.current import export_is_stale  # It loads the Hub's client.

    return not export_is_stale(config)


def _is_own(model: Run, config: Config) -> bool:
    """False for a model in another machine's output folder, of which this config says nothing."""
    return model.output.is_relative_to(config.folder) or model.corpus == config.corpus.dir.resolve()
