import json
import subprocess
import time

import pytest

import agent
from agent.runs.events import read_events
from agent.runs.folders import list_runs
from tests.conftest import command, environment

PAGES = {
    "Office.md": "# Office\n\nLunch is served on Thursdays.\n\n- The wifi is called Harbour.\n",
    "Team.md": "# Team\n\nThe team is led by Ada Quill. She owns 3 services.\n",
    "notes/Release.hldp": "The release goes out at 10:40. [THINKING]Why so late?[/THINKING]\n",
}


class Project:
    """A folder with a config and a corpus, trained in this process or in a child."""

    def __init__(self, folder, model):
        self.folder, self.corpus, self.output = folder, folder / "corpus", folder / "output"
        for name, text in PAGES.items():
            self.write(name, text)
        training = {"model_name": str(model), "lora_r": 8, "max_steps": 6, "max_seq_length": 128}
        self.config = {
            "training": training,
            "study": {"enabled": False},
            "exam": {"enabled": False},
        }
        self.set()

    def write(self, name, text):
        (self.corpus / name).parent.mkdir(parents=True, exist_ok=True)
        (self.corpus / name).write_text(text)

    def set(self, section="training", **keys):
        self.config.setdefault(section, {}).update(keys)
        (self.folder / "config.json").write_text(json.dumps(self.config))

    def train(self, callback=None, **options):
        return agent.train(self.corpus, self.folder / "config.json", callback, **options)

    def start(self, *args):
        return subprocess.Popen(
            command(*args), cwd=self.folder, env=environment(), stdout=subprocess.PIPE, text=True
        )

    def wait_for(self, child, condition):
        while not condition():
            assert child.poll() is None, child.stdout.read()
            time.sleep(0.01)

    @property
    def runs(self):
        return list_runs(self.output)

    def events(self, type, run=-1):
        events = read_events(self.runs[run].events) if self.runs else []
        return [event for event in events if event["type"] == type]

    def current(self):
        return (self.output / "current").resolve().parent.name


@pytest.fixture
def project(tmp_path, tiny_model):
    return Project(tmp_path, tiny_model)
