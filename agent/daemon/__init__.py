"""The schedule, one child process per run, and what the dashboard is told. Never imports torch."""
