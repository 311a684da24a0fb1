"""From a question and the conversation before it to an answer."""

import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from datetime import date
from functools import cached_property

import numpy as np

from agent.answer import intents, memory, ranking
from agent.answer.models import Models
from agent.answer.rows import Databases
from agent.answer.types import Answer, Show, Source, Turn
from agent.answer.writing import write
from agent.config import Config
from agent.model.prompt import LONGEST_ANSWER, checked_question, prompt
from agent.runs.models import current_model
from agent.search import hybrid
from agent.search.index import SearchIndex, corpus_folder, open_index
from agent.search.keywords import stems
from agent.search.vectors import VectorIndex, Vectors

EXCERPTS = 3
"""How many sections a chat model is given."""
_CONTEXT_TURNS = 3


@contextmanager
def open_answerer(config: Config) -> Iterator["Answerer"]:
    with ExitStack() as stack:
        yield Answerer(config, stack)


class Answerer:
    def __init__(self, config: Config, stack: ExitStack) -> None:
        self.config, self.models, self._stack = config, Models(config), stack
        self.today = date.today
        self._word_vectors: dict[str, Vectors] = {}
        self._open()

    def _open(self) -> None:
        self._stack.close()
        self.index: SearchIndex = self._stack.enter_context(
            open_index(corpus_folder(self.config), self.config)
        )
        self._databases = Databases(self.index, self._likeness)
        self._next_update = 0.0
        vars(self).pop("_vectors", None)
        self.refresh()

    def refresh(self) -> None:
        """Follow the files and the current model. A large corpus is listed less often."""
        if corpus_folder(self.config) != self.index.folder:
            return self._open()
        if (started := time.monotonic()) >= self._next_update:
            self.index.update()
            spent = time.monotonic() - started
            self._next_update = started + min(60, 10 * spent) if spent > 0.5 else 0
        run = current_model(self.config.training.output_dir)
        self.models.refresh(
            run, may_recite=not (run and memory.holds_removed_pages(run, self.index))
        )

    def allow_gpu(self, allowed: bool) -> None:
        self.models.gpu_allowed = allowed
        self.models.follow_device()

    def warm_up(self) -> None:
        _ = self._vectors, self.models.reader, self.models.chat

    def index_vectors(self, seconds: float) -> int:
        """Embed sections for about that long. Gives how many remain."""
        return self._vectors.fill(seconds) if self._vectors else 0

    def search(self, query: str, count: int) -> list[Source]:
        return [Source.of(hit.section) for hit in self._search([checked_question(query)], count)]

    def ask(
        self,
        question: str,
        history: Sequence[Turn] = (),
        closed_book: bool = False,
        show: Show = lambda piece: None,
    ) -> Answer:
        question = checked_question(question)
        if reply := intents.small_talk(question):
            answer = Answer(question, "small talk", reply)
        elif closed_book:
            return self._from_memory(question, show)
        else:
            answer = self._from_pages(question, history)
        show(answer.text)
        return answer

    def _from_pages(self, question: str, history: Sequence[Turn]) -> Answer:
        own = intents.without_greeting(question)
        if intents.asks_what_changed(own):
            return Answer(question, "refused")
        earlier = _context(history)
        follows = bool(earlier) and intents.is_follow_up(own)
        answer = self._answer(own, earlier if follows else None)
        if earlier and not follows and not answer.supported and len(stems(own)) <= 3:
            answer = self._answer(own, earlier)  # A short question may follow on without a sign.
        return replace(answer, question=question)

    def _answer(self, own: str, earlier: str | None) -> Answer:
        subject = intents.summary_subject(own)
        asked = f"{earlier} {own}" if earlier else own
        hits = self.find(subject or own, earlier)
        found = list(dict.fromkeys(hit.section.identity for hit in hits))
        if not subject and (rows := self._databases.answer(own, earlier, found, self.today())):
            firsts = (
                section
                for page in rows.identities
                for section in self.index.page_sections(page)[:1]
            )
            return Answer(own, "rows", rows.text, list(map(Source.of, firsts)))
        ranked = ranking.rank(subject or asked, subject or own, hits, self.index, self.models)
        sections = [candidate.section for candidate in ranked if candidate.score > 0]
        if not sections:
            return Answer(own, "refused")
        best = Source.of(sections[0])
        if part := intents.checklist_part(own, best.text):
            return Answer(own, "quoted", part, [best])
        if chat := self.models.chat:
            others = (
                c.section for c in ranked if c.section != sections[0] and c.section.standing >= 0
            )
            excerpts = [best, *map(Source.of, others)][:EXCERPTS]
            if written := write(chat, own, asked, excerpts):
                return written
        return Answer(own, "quoted", best.text, [best])

    def find(self, own: str, earlier: str | None) -> list[hybrid.Hit]:
        queries = [f"{earlier} {own}", own] if earlier else [own]
        if self.models.recalls_quickly:
            from agent.model.inference import recall

            # What the model recalls is in the page's own words.
            queries += filter(None, recall(self.models.trained, queries[:1]))
        return self._search(queries, ranking.RERANKED)

    def _from_memory(self, question: str, show: Show) -> Answer:
        # A model that knows a removed page may say only what a remaining page says too.
        open_to_show = self.models.may_recite
        said = self.models.trained.stream_line(
            prompt(question), LONGEST_ANSWER, show if open_to_show else lambda piece: None
        )
        section = memory.section_saying(said, self.index, self.config)
        if not (section or open_to_show):
            return Answer(question, "refused")
        if not open_to_show:
            show(said)
        if section:  # It is true, but it may answer another question.
            hits = [
                hit for hit in self._search([question], ranking.RERANKED) if hit.section == section
            ]
            if any(
                c.score > 0 for c in ranking.rank(question, question, hits, self.index, self.models)
            ):
                return Answer(question, "memory", said, [Source.of(section)])
        return Answer(question, "memory", said)

    @cached_property
    def _vectors(self) -> VectorIndex | None:
        name = self.config.answer.embedding_model
        return (
            VectorIndex(self.index.db, name, self._embed) if name and self.models.embedder else None
        )

    def _embed(self, texts: Sequence[str]) -> Vectors:
        assert self.models.embedder
        return self.models.embedder(texts)

    def _search(self, queries: Sequence[str], count: int) -> list[hybrid.Hit]:
        embedded = list(self._embed(queries)) if self._vectors else []
        return hybrid.search(self.index, self._vectors, queries, embedded, count)

    def _likeness(self, word: str, others: Sequence[str]) -> list[float]:
        if not self.models.embedder:
            return [0.0] * len(others)
        known = self._word_vectors
        if len(known) > 5000:
            known.clear()
        if new := list({word, *others} - known.keys()):
            known.update(zip(new, self._embed(new), strict=True))
        return [float(np.dot(known[word], known[other])) for other in others]


def _context(history: Sequence[Turn]) -> str | None:
    """The questions that a follow-up rests on: back to the last that stood by itself."""
    asked = [turn.question for turn in history if not intents.small_talk(turn.question)]
    chain: list[str] = []
    for question in reversed(asked[-_CONTEXT_TURNS:]):
        chain.insert(0, question[-300:].encode(errors="replace").decode())
        if not intents.is_follow_up(question):
            break
    return " ".join(chain) or None
