"""A project that 0.1.0 left behind, under today's daemon."""

import shutil

import httpx

from tests.daemon.harness import configure, problems
from tests.project import KEYWORDS_ONLY
from tests.releases.make import HERE, QUESTION
from tests.serving.office import ask

DOCUMENTED = """version now state stage progress step total_steps loss learning_rate tokens
tokens_per_second elapsed_seconds eta_seconds loss_steps loss_history loss_smoothed run last_run
current_model removed_pages next_run daemon gpu problems"""


def test_its_state_and_pages_are_served_with_the_documented_fields(serve, tmp_path):
    shutil.copytree(HERE / "0.1.0", tmp_path, symlinks=True, dirs_exist_ok=True)
    configure(tmp_path, answer=KEYWORDS_ONLY)
    server = serve()
    status = httpx.get(f"{server.url}/api/status", trust_env=False).json()
    assert set(DOCUMENTED.split()) <= status.keys()
    assert (status["state"], status["step"]) == ("paused", 5)
    assert status["model"]["origin"] == "rolled_back"
    assert "NOTION_TOKEN is not set" in problems(server.status())["sync"]["cause"]
    nights = [row["status"] for row in server.history()]
    assert nights == ["paused", "promoted", "promoted", "missed"]
    assert server.http.post("/api/pages", json={"query": ""}).json()["total"] == 4
    assert "9:15" in ask(server, QUESTION, closed_book=False).json()["answer"]
