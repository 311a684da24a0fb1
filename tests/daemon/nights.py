"""A night in the test's own process, and what a dashboard then says."""

import signal
import time

import httpx

from agent.config import load_config
from agent.daemon.web import watch
from agent.pipeline.run import RunOptions, run_pipeline


def look(project):
    """The status from a dashboard started just now, with /healthz's kinds as `errors`."""
    with (
        watch(load_config(project.folder / "config.json", ["dashboard.port=0"]), "t") as url,
        httpx.Client(base_url=url, headers={"Authorization": "Bearer t"}, trust_env=False) as http,
    ):
        while (status := http.get("/api/status").json())["headline"]["kind"] == "checking":
            time.sleep(0.02)
        health = http.get("/healthz")
    assert health.status_code == (503 if health.json()["problems"] else 200)
    return {**status, "errors": health.json()["problems"], "title": status["headline"]["title"]}


def night(project, listener=lambda event: None, **options):
    config = load_config(project.folder / "config.json")
    options = RunOptions(project.corpus, nightly=True, promote=True, **options)
    return run_pipeline(config, options, [listener]).status


def at_step(number, action):
    return lambda event: event["type"] == "step" and event["step"] == number and action()


pause = at_step(2, lambda: signal.raise_signal(signal.SIGTERM))
