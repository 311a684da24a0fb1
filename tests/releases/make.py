"""`python -m tests.releases.make` stores a small project as this version writes it.

Run it once for each release that changes a stored format. Never change what an earlier one stored.
"""

import json
import os
import shutil
import signal
import sys
import tempfile
from importlib.metadata import version
from pathlib import Path
from unittest.mock import patch

from tests.notion_standin import StandIn, block

HERE = Path(__file__).parent
MODEL, REVISION = "example/tiny", "0" * 40
QUESTION = "When does the office open?"
CONFIG = {
    "training": {"model_name": MODEL, "lora_r": 2, "max_steps": 12, "max_seq_length": 128},
    "schedule": {"cron": "0 0 29 2 *", "timezone": "UTC"},
    "dashboard": {"port": 0},
}


def fill(notion):
    home = notion.add_page("Handbook", "The office opens at 9:15.", block("quote", "Be kind."))
    notion.add_page("发布", "每周三发布新版本。", parent=home)
    notion.add_page("Salaries", "This page is forgotten.", parent=home)
    rows = notion.add_database("Tools", parent=home)[1]
    notion.add_page("Ladder", parent=rows, properties={"Kept in": "Shed 4"})


def make(project):
    """A rolled-back model, a later one, a paused run, and everything around them."""
    os.chdir(project)
    os.environ.update(HF_HUB_CACHE=str(project / "hub"), HF_HUB_OFFLINE="1")
    import agent
    from agent.cli.main import main
    from agent.daemon.state import Incident, State, save_state
    from agent.runs.folders import list_runs
    from tests.tiny import build_model

    stored = project / "hub/models--example--tiny"
    build_model(stored / "snapshots" / REVISION, num_hidden_layers=1, intermediate_size=64)
    (stored / "refs").mkdir()
    (stored / "refs/main").write_text(REVISION)
    Path("config.json").write_text(json.dumps(CONFIG, indent=2))
    Path("notes").mkdir()
    Path("notes", f"Lunch {1:032x}.md").write_text("# Lunch\n\nLunch is served on Thursdays.\n")
    with StandIn() as notion, patch.dict(os.environ, NOTION_TOKEN=notion.token):
        fill(notion)
        sync = ["sync", *(f"--set=notion.{key}={value}" for key, value in notion.config.items())]
        for words in (sync, ["forget", "Salaries", "--yes"], sync, ["import", "notes"]):
            assert not main(words)
    for _ in range(2):
        assert agent.train("corpus").status == "promoted"
    assert not main(["use", list_runs(Path("output"))[0].id])
    assert not main(["export", "--to", "served", "--precision", "q8_0"])
    assert not main(["ask", QUESTION])
    agent.train("corpus", None, lambda step, *_: step == 5 and signal.raise_signal(signal.SIGTERM))
    missed = Incident(at=1_798_000_000, status="missed", message="The machine slept.")
    save_state(Path("output"), State(paused=True, incidents=[missed]))
    shutil.rmtree("notes")


if __name__ == "__main__":
    sys.path.insert(0, str(HERE.parent.parent))
    with tempfile.TemporaryDirectory() as name, patch("socket.gethostname", lambda: "trainer"):
        make(Path(name))
        litter = shutil.ignore_patterns("*.lock", "*.holder")
        shutil.copytree(name, HERE / version("hldp-agent"), symlinks=True, ignore=litter)
