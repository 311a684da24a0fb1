"""Answering with a source. The answer is a passage of today's pages, so it cannot be made up."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from agent.answer.search import Hit, Search
from agent.answer.support import ENOUGH, agreement, says_the_same, support
from agent.lessons.thesaurus import Thesaurus
from agent.model.inference import InferenceModel, recall
from agent.model.prompt import answer_tokens, prompt, short_answer

MEMORY_VOTE = 0.15
READING_VOTE = 0.1


@dataclass(frozen=True)
class Answer:
    question: str
    text: str
    supported: bool
    source: Hit | None
    """The passage that gives the answer, or else the nearest one."""

    def to_json(self) -> dict[str, Any]:
        hit = self.source
        return {
            "question": self.question,
            "answer": self.text,
            "supported": self.supported,
            "source": hit
            and {"title": hit.title, "url": hit.url, "file": hit.file, "text": hit.text},
        }


class Answerer:
    def __init__(self, inference: InferenceModel, search: Search) -> None:
        self.inference, self.search = inference, search
        self._thesaurus = Thesaurus(inference.model, inference.tokenizer)

    def ask(
        self, question: str, closed_book: bool = False, show: Callable[[str], None] = lambda _: None
    ) -> Answer:
        """`show` gets the answer's text as it becomes known."""
        if not closed_book:
            (answer,) = self.ask_all([question])
            show(answer.text)
            return answer
        text = self.inference.stream_line(prompt(question), answer_tokens(question), show)
        hits = self.search.find(text, 3, judged_by=question)
        hit = next((hit for hit in hits if says_the_same(text, hit.text)), None)
        supported = hit is not None and self._support(question, hit) >= ENOUGH
        return Answer(question, text, supported, hit or next(iter(hits), None))

    def ask_all(self, questions: Sequence[str]) -> list[Answer]:
        recalled = recall(self.inference, questions)
        found = [self._passages(*pair) for pair in zip(questions, recalled, strict=True)]
        # The best passage comes last, next to the question.
        prompts = [
            "".join(f"{hit.text}\n" for hit in hits[:4][::-1]) + "\n" + prompt(question)
            for question, hits in zip(questions, found, strict=True)
        ]
        read = self.inference.continue_texts(prompts, max(map(answer_tokens, questions)))
        return list(map(self._choose, questions, found, recalled, map(short_answer, read)))

    def _passages(self, question: str, recalled: str) -> list[Hit]:
        """What the model recalls is in the page's own words, which makes it a good second query."""
        hits = self.search.find(recalled, 1, judged_by=question) + self.search.find(question, 5)
        return list({hit.text: hit for hit in hits}.values())

    def _support(self, question: str, hit: Hit) -> float:
        return support(question, hit, self._thesaurus)

    def _choose(self, question: str, hits: list[Hit], recalled: str, read: str) -> Answer:
        def merit(hit: Hit) -> float:
            votes = MEMORY_VOTE * agreement(recalled, hit.text)
            return self._support(question, hit) + votes + READING_VOTE * agreement(read, hit.text)

        best = max(hits, key=merit, default=None)
        if best is None or self._support(question, best) < ENOUGH / 2:
            return Answer(question, "", False, None)
        return Answer(question, best.text, self._support(question, best) >= ENOUGH, best)
