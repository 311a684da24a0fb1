"""When the slots are.

APScheduler's own cron trigger reads weekday 0 as Monday, and fires twice in an hour that the
clocks repeat. cronsim follows Debian's cron in both, so it supplies the times.
"""

from collections.abc import Iterator
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

from apscheduler.triggers.base import BaseTrigger
from cronsim import CronSim
from tzlocal import get_localzone

from agent.config import ScheduleConfig


class Schedule(BaseTrigger):
    def __init__(self, config: ScheduleConfig) -> None:
        self.cron = config.cron
        self.zone = ZoneInfo(config.timezone) if config.timezone else get_localzone()
        self.window = config.window_hours * 3600

    def slots(self, after: float) -> Iterator[float]:
        for slot in CronSim(self.cron, datetime.fromtimestamp(after, self.zone)):
            # In the second pass of a repeated hour, cronsim still offers the first pass's slot.
            if slot.timestamp() > after:
                yield slot.timestamp()

    def next_slot(self, after: float) -> float | None:
        return next(self.slots(after), None)

    def get_next_fire_time(self, previous: datetime | None, now: datetime) -> datetime | None:
        # From `now`, so that a long sleep ends in one firing and not in a backlog of them.
        slot = self.next_slot(max(now, previous or now).timestamp())
        # In UTC, because Python compares two times of one zone by their faces.
        return None if slot is None else datetime.fromtimestamp(slot, UTC)
