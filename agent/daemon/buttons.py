"""What the dashboard's buttons do."""

from dataclasses import dataclass

from agent.daemon.child import export_in_child
from agent.daemon.scheduler_state import SchedulerState
from agent.daemon.settings import Settings
from agent.pipeline.rollback import roll_back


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

    def use(self, run_id: str, confirmed: bool) -> int:
        config = self.settings.config
        return roll_back(config, run_id, lambda _: confirmed, lambda: export_in_child(config))
