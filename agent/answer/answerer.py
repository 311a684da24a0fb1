"""From a question and the conversation before it to an answer."""

import re
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from datetime import date
from functools import cached_property

import numpy as np

from agent.answer import intents, memory, ranking
from agent.answer.database.choosing import Databases
from agent.answer.expected import names_in
from agent.answer.intents import Request
from agent.answer.models import Models
from agent.answer.quoting import to_quote
from agent.answer.types import Answer, Show, Source, Turn
from agent.answer.writing import write
from agent.config import Config
from agent.errors import AgentError
from agent.model.prompt import LONGEST_ANSWER, answer_tokens, checked_question, prompt
from agent.runs.models import corpus_folder, current_model
from agent.search import hybrid
from agent.search.index import SearchIndex, open_index
from agent.search.keywords import stems
from agent.search.vectors import VectorIndex, Vectors

EXCERPTS = 3
"""How many sections a chat model is given."""


def _discard(piece: str) -> None:
    pass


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
        vars(self).pop("vectors", None)
        self.refresh()

    def refresh(self) -> None:
        """Follow the files and the current model. A large corpus is listed less often."""
        if corpus_folder(self.config) != self.index.folder:
            return self._open()
        if (started := time.monotonic()) >= self._next_update:
            self.index.update()
            spent = self.index.listing_seconds
            self._next_update = started + 10 * spent if spent > 0.5 else 0
        run = current_model(self.config.training.output_dir)
        self.models.refresh(
            run, may_recite=not (run and memory.holds_removed_pages(run, self.index))
        )

    def allow_gpu(self, allowed: bool) -> None:
        self.models.gpu_allowed = allowed
        self.models.follow_device()

    def warm_up(self) -> None:
        _ = self.vectors, self.models.reader, self.models.chat

    def index_vectors(self, seconds: float) -> int:
        """Embed sections for about that long. Gives how many remain."""
        return self.vectors.fill(seconds) if self.vectors else 0

    def search(self, query: str, count: int) -> list[Source]:
        return [Source.of(hit.section) for hit in self._search([checked_question(query)], count)]

    def ask(
        self,
        question: str,
        history: Sequence[Turn] = (),
        closed_book: bool = False,
        show: Show = _discard,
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
        in_context = self.request(question, history)
        if intents.asks_what_changed(in_context.own):
            return Answer(question, "refused")
        follows = intents.is_follow_up(in_context.own)
        answer = self._answer(in_context if follows else Request(in_context.own))
        short = len(stems(in_context.own)) <= 2  # Such a one may follow on without a sign.
        if in_context.earlier and short and not (follows or answer.supported):
            answer = self._answer(in_context)
        return replace(answer, question=question)

    def request(self, question: str, history: Sequence[Turn]) -> Request:
        """The company's name is on so many pages that it would only draw the search to them."""
        request = Request.of(question, history)
        own = request.own
        for name in filter(self.index.is_company_name, set(names_in(own))):
            own = re.sub(rf" (?:at|in|according to) {name}(?=\W*$)", "", own)
            own = re.sub(rf"\b{name}['’]s", "our", own)
            own = re.sub(rf"\b{name}\b(?! [A-Z])", "the company", own)
        return replace(request, own=own)

    def _answer(self, request: Request) -> Answer:
        own, hits = request.own, self.find(request)
        pages = list(dict.fromkeys(hit.section.identity for hit in hits))
        rows = self._databases.answer(own, request.earlier, pages, self.today())
        if rows and not request.is_summary:
            firsts = (s for page in rows.identities for s in self.index.page_sections(page)[:1])
            return Answer(own, "rows", rows.text, list(map(Source.of, firsts)))

        ranked = self.rank(request, hits)
        if self.models.recalls_quickly and not any(each.score > 0 for each in ranked):
            ranked = self.rank(request, self.find(request, self._recalled(request.query)))
        if not (best := next((each.section for each in ranked if each.score > 0), None)):
            return Answer(own, "refused")

        source = Source.of(to_quote(best, request, self.index))
        if part := intents.checklist_part(own, source.text):
            return Answer(own, "quoted", part, [source])
        if chat := self.models.chat:
            others = (c.section for c in ranked if c.section != best and c.section.standing >= 0)
            asked = f"{request.earlier} {own}" if request.earlier else own
            if written := write(chat, own, asked, [source, *map(Source.of, others)][:EXCERPTS]):
                return written
        return Answer(own, "quoted", source.text, [source])

    def find(self, request: Request, recalled: str = "") -> list[hybrid.Hit]:
        queries = dict.fromkeys(filter(None, [request.query, request.subject, recalled]))
        return self._search(list(queries), ranking.RERANKED)

    def rank(self, request: Request, hits: Sequence[hybrid.Hit]) -> list[ranking.Candidate]:
        return ranking.rank(request, hits, self.index, self.models)

    def _recalled(self, question: str) -> str:
        """It is in the page's own words, which makes it a second query. Answers can do without."""
        with suppress(AgentError):
            return self.models.trained.stream_line(
                prompt(question), answer_tokens(question), _discard
            )
        return ""

    def _from_memory(self, question: str, show: Show) -> Answer:
        # A model that knows a removed page may say only what a remaining page says too.
        open_to_show = self.models.may_recite
        said = self.models.trained.stream_line(
            prompt(question), LONGEST_ANSWER, show if open_to_show else _discard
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
            if any(c.score > 0 for c in self.rank(Request(question), hits)):
                return Answer(question, "memory", said, [Source.of(section)])
        return Answer(question, "memory", said)

    @cached_property
    def vectors(self) -> VectorIndex | None:
        name = self.config.answer.embedding_model
        return (
            VectorIndex(self.index.db, name, self._embed) if name and self.models.embedder else None
        )

    def _embed(self, texts: Sequence[str]) -> Vectors:
        assert self.models.embedder
        return self.models.embedder(texts)

    def _search(self, queries: Sequence[str], count: int) -> list[hybrid.Hit]:
        embedded = list(self._embed(queries)) if self.vectors else []
        return hybrid.search(self.index, self.vectors, queries, embedded, count)

    def _likeness(self, word: str, others: Sequence[str]) -> list[float]:
        if not self.models.embedder:
            return [0.0] * len(others)
        known = self._word_vectors
        if len(known) > 5000:
            known.clear()
        if new := list({word, *others} - known.keys()):
            known.update(zip(new, self._embed(new), strict=True))
        return [float(np.dot(known[word], known[other])) for other in others]
