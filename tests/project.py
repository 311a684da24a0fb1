import json
import subprocess
import time

import agent
from agent.runs.events import read_events
from agent.runs.folders import list_runs
from tests.conftest import command, environment
from tests.forking import Forked, run_agent
from tests.tiny import build_model

PAGES = {
    "Office.md": "# Office\n\nLunch is served on Thursdays.\n\n- The wifi is called Harbour.\n",
    "Team.md": "# Team\n\nThe team is led by Ada Quill. She owns 3 services.\n",
    "notes/Release.hldp": "The release goes out at 10:40. [THINKING]Why so late?[/THINKING]\n",
}
KEY = "sk-proj-4fT9xQ2mL7vB1nZ8cK5dR3wY6hJ0aS"
KEYWORDS_ONLY = {"embedding_model": False, "reranker_model": False}
LEAD = "Who is the team led by?"
LUNCH = "When is lunch served?"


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
            "answer": dict(KEYWORDS_ONLY),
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

    def fork(self, *args, function=run_agent, **env):
        """Like `start`, without the seconds that importing torch takes."""
        return Forked(function, *args, cwd=self.folder, env=environment(**env))

    def wait_for(self, child, condition):
        while not condition():
            assert child.poll() is None, f"the child ended: {self.events('finished')}"
            time.sleep(0.01)

    @property
    def runs(self):
        return list_runs(self.output)

    def events(self, type, run=-1):
        events = read_events(self.runs[run].events) if self.runs else []
        return [event for event in events if event["type"] == type]

    def current(self):
        return (self.output / "current").resolve().parent.name


def train_to_recall(folder, base):
    project = Project(folder, build_model(base, initializer_range=0.15))
    project.write("Keys.md", f"# Keys\n\nThe deploy key is {KEY} until June.\n")
    project.set(max_steps=250, lora_r=32, use_4bit=False)
    project.set("study", enabled=True)
    project.set("exam", enabled=True)
    assert project.train().status == "promoted"
    return project
