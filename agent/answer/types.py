"""What goes into an answer, and what comes out."""

import re
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from agent.sources.ids import is_attachment

if TYPE_CHECKING:  # The daemon imports this module, and has no use for numpy.
    from agent.search.index import IndexedSection

REFUSAL = "The pages do not support an answer to this."
Kind = Literal["quoted", "written", "rows", "memory", "small talk", "refused"]
Show = Callable[[str], None]
"""Is given an answer's text piece by piece."""


class Turn(NamedTuple):
    question: str
    answer: str


def notion_url(identity: str) -> str | None:
    is_page = re.fullmatch("[0-9a-f]{32}", identity) and not is_attachment(identity)
    return f"https://www.notion.so/{identity}" if is_page else None


@dataclass(frozen=True)
class Source:
    identity: str
    title: str
    heading: str
    file: str
    text: str

    @classmethod
    def of(cls, section: "IndexedSection") -> "Source":
        title = section.title + " (archived)" * (
            section.standing < 0 and "rchived" not in section.title
        )
        return cls(section.identity, title, section.heading, section.file, section.text)

    @property
    def url(self) -> str | None:
        return notion_url(self.identity)

    def to_json(self) -> dict[str, Any]:
        return {**asdict(self), "url": self.url}


@dataclass(frozen=True)
class Answer:
    question: str
    kind: Kind
    text: str = ""
    sources: Sequence[Source] = ()

    @property
    def supported(self) -> bool:
        return bool(self.sources)

    def to_json(self) -> dict[str, Any]:
        sources = [source.to_json() for source in self.sources]
        return {
            "question": self.question,
            "answer": self.text,
            "supported": self.supported,
            "kind": self.kind,
            "source": sources[0] if sources else None,
            "sources": sources,
        }
