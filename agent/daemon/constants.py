"""How patient the daemon is, and how much it keeps. Read at each use, so tests can hurry it."""

TICK_SECONDS: float = 1
"""Between looks at the config file and at the child."""
BUSY_SECONDS: float = 15
"""Between looks at a GPU or an output folder that someone else is using."""
RETRY_SECONDS: tuple[float, ...] = (60, 600)
"""The wait before each further attempt of a night."""
HANG_SECONDS: float = 1800
"""A child that makes no progress for this long is killed."""
GRACE_SECONDS: float = 120
"""From SIGTERM to SIGKILL: time to finish a step and write a checkpoint."""
WEBHOOK_SECONDS: float = 5
"""The wait for a webhook's answer, and between its three tries."""
IDLE_SECONDS: float = 300
"""How long the child that reads pages waits for another request."""
ANSWER_SECONDS: float = 1800
"""A child that says nothing of its answer for this long is replaced. It may be downloading."""
LAST_ANSWER_SECONDS: float = 30
"""How long a run waits for the answer that is being written on the GPU."""
REFRESH_SECONDS: float = 60
"""Between an idle answering process's looks at the pages and the current model."""
DAY_SYNC_SECONDS: float = 4 * 3600
"""A sync by day is stopped after this long. It may be the first, of a large workspace."""
QUEUE_LENGTH = 50
KEPT_RUNS = 365
KEPT_INCIDENTS = 60
LOG_BYTES = 2**20
