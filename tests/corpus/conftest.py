import json
from pathlib import Path

import pytest

from agent.config import make_config
from agent.corpus.importing import import_pages
from agent.corpus.reading import read_corpus
from agent.sync.syncer import sync
from tests.corpus.documents import zipped
from tests.notion_standin import StandIn


class Home:
    """A user's folder, connected to a stand-in."""

    def __init__(self, folder, notion):
        self.folder, self.notion, self.corpus = folder, notion, folder / "corpus"
        self.values = {"notion": notion.config}
        folder.mkdir(exist_ok=True)
        (folder / ".env").write_text(f"NOTION_TOKEN={notion.token}\n")
        self.configure()

    def configure(self, section="notion", **keys):
        self.values.setdefault(section, {}).update(keys)
        (self.folder / "config.json").write_text(json.dumps(self.values))
        self.config = make_config(self.values, self.folder)

    def sync(self, **options):
        self.notion.log.clear()
        return sync(self.config, **options)

    def files(self):
        found = filter(Path.is_file, self.corpus.rglob("*.hldp"))
        return {path.relative_to(self.corpus).as_posix(): path.read_text() for path in found}

    def text(self, id):
        [path] = (self.corpus / "notion").rglob(f"*{id}.hldp")
        return path.read_text()

    def body(self, id):
        return self.text(id).partition("[CONTENT]\n")[2].removesuffix("[/CONTENT]\n")

    def ids(self):
        return {file[-37:-5] for file in self.files() if file.startswith("notion/")}

    def pages(self):
        return {page.identity: page for page in read_corpus(self.corpus, self.config).pages}

    def paths(self):
        return sorted(page.page.path.removeprefix("HLDP://") for page in self.pages().values())

    def stored(self):
        """Every name and byte in the corpus folder."""
        paths = sorted(self.corpus.rglob("*"))
        return b"".join(bytes(p) + (p.read_bytes() if p.is_file() else b"") for p in paths)


@pytest.fixture
def notion():
    with StandIn() as standin:
        yield standin


@pytest.fixture
def home(tmp_path, notion, monkeypatch):
    monkeypatch.delenv("NOTION_TOKEN", raising=False)
    return Home(tmp_path, notion)


@pytest.fixture
def load(home):
    """Imports a zip, given as its bytes or as its files."""

    def load(content, name="export.zip"):
        (home.folder / name).write_bytes(content if isinstance(content, bytes) else zipped(content))
        return import_pages(home.folder / name, home.config)

    return load
