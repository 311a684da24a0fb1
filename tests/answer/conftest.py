import json
from contextlib import ExitStack
from datetime import date

import pytest

from agent.answer.answerer import open_answerer
from agent.answer.types import Turn
from agent.config import load_config
from tests.project import KEYWORDS_ONLY


class Wiki:
    """A project with no trained model, asked in this process."""

    def __init__(self, folder, stack):
        self.folder, self.corpus, self.stack = folder, folder / "corpus", stack
        self.corpus.mkdir()
        self.configure()

    def configure(self, **answer):
        values = {"answer": KEYWORDS_ONLY | answer}
        (self.folder / "config.json").write_text(json.dumps(values, default=str))
        self.config, self._answerer = load_config(self.folder / "config.json"), None

    def write(self, title, text, folder=""):
        file = self.corpus / folder / f"{title}.md"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(f"# {title}\n\n{text}\n")
        return file

    def database(self, name, header, *rows):
        """As a sync stores one. Cells are split at bars."""
        names = header.split("|")
        for row in rows:
            title, *cells = row.split("|")
            lines = "".join(f"{n}: {cell}\n" for n, cell in zip(names, cells, strict=True) if cell)
            head = f"[HLDP_PATH]HLDP://{name}/{title}[/HLDP_PATH]\n[TITLE]{title}[/TITLE]\n"
            (self.corpus / f"{title}.hldp").write_text(f"{head}[CONTENT]\n{lines}[/CONTENT]\n")

    @property
    def answerer(self):
        self._answerer = self._answerer or self.stack.enter_context(open_answerer(self.config))
        self._answerer.today = lambda: date(2027, 1, 4)
        self._answerer.refresh()
        return self._answerer

    def ask(self, *questions):
        """The answer to the last of a conversation's questions."""
        return self.answerer.ask(questions[-1], [Turn(earlier, "") for earlier in questions[:-1]])

    def stored(self):
        return b"".join(f.read_bytes() for f in (self.folder / "output").rglob("*") if f.is_file())


@pytest.fixture
def wiki(tmp_path):
    with ExitStack() as stack:
        yield Wiki(tmp_path, stack)
