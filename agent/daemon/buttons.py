"""What the dashboard's buttons do. Late imports keep 30 MB out of an idle daemon."""

from dataclasses import dataclass

from agent.daemon.child import export_in_child
from agent.daemon.scheduler_state import SchedulerState
from agent.daemon.settings import Settings


@dataclass
class Buttons:
    scheduler_state: SchedulerState
    settings: Settings

    def run_now(self, fresh: bool) -> None:
        self.scheduler_state.run_now(fresh)

    def pause(self) -> None:
        self.scheduler_state.pause()

    def resume(self) -> None:
        self.scheduler_state.resume()

    def forget_removed(self) -> None:
        from agent.pipeline.forget import delete_models_with_removed_pages

        delete_models_with_removed_pages(self.settings.config)

    def use(self, run_id: str, confirmed: bool) -> int:
        from agent.pipeline.rollback import roll_back

        config = self.settings.config
        return roll_back(config, run_id, lambda _: confirmed, lambda: export_in_child(config))
