"""Making a stored model the current one, for `use` and the dashboard alike."""

from collections.abc import Callable

from agent.config import Config
from agent.export.current import export_is_stale
from agent.pipeline.purge import removed_today
from agent.runs.models import stored_model, use_model


def roll_back(
    config: Config, run_id: str, confirm: Callable[[int], bool], export: Callable[[], object]
) -> int:
    """Gives 0 once it is done, or the count of removed pages that `confirm` did not accept.

    `export` writes the configured export. It loads torch, which the daemon leaves to a child.
    """
    run = stored_model(config.training.output_dir, run_id)
    if (removed := removed_today([run], config)[run]) and not confirm(removed):
        return removed
    use_model(run.output, run.id)
    if export_is_stale(config):
        export()
    return 0
