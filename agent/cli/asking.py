"""The commands that answer questions: `ask`, `eval` and `index`."""

import math
import sys
import time
from argparse import Namespace
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from agent.cli.commands import AddCommand, print_json, print_lines, printable

if TYPE_CHECKING:
    from agent.answer.answerer import Answerer
    from agent.answer.types import Answer
    from agent.config import Config

WORTH_WAITING_FOR = 2000
"""Sections without a vector: about a minute on two cores."""


def register(add: AddCommand) -> None:
    parser = add("ask", ask, json=True)
    parser.add_argument(
        "question", nargs="?", metavar="QUESTION", help="if left out: one a line, until Ctrl-D"
    )
    parser.add_argument("--closed-book", action="store_true", help="use the model's memory alone")
    parser = add("eval", evaluate, json=True)
    parser.add_argument("file", type=Path, metavar="FILE", help="JSON Lines: question, answers")
    parser.add_argument("--with-pages", action="store_true", help="answer as `ask` does")
    add("index", index)


def ask(args: Namespace) -> None:
    """Answer a question from the pages, and show the sources."""
    from agent.answer.types import Turn
    from agent.corpus.sync_index import last_synced
    from agent.model.prompt import checked_question

    def stream(text: str) -> None:
        if not args.json:
            print(printable(text), end="", flush=True)

    questions = _typed() if args.question is None else [checked_question(args.question)]
    history: list[Turn] = []
    with _answerer(args.settings) as answerer:
        if synced := last_synced(answerer.index.folder):
            print(
                "The pages were synced on "
                f"{time.strftime('%a %d %b %H:%M', time.localtime(synced))}.",
                file=sys.stderr,
            )
        for number, question in enumerate(questions):
            if number:
                answerer.refresh()
                _embed(answerer, WORTH_WAITING_FOR, quiet=True)
            answer = answerer.ask(question, history, args.closed_book, stream)
            if args.json:
                print_json(answer.to_json())
            else:
                _show_sources(answer)
                history.append(Turn(question, answer.text))


@contextmanager
def _answerer(config: "Config", most: float = WORTH_WAITING_FOR) -> Iterator["Answerer"]:
    from agent.answer.answerer import open_answerer

    with open_answerer(config) as answerer:
        _embed(answerer, most)
        yield answerer


def _embed(answerer: "Answerer", most: float, quiet: bool = False) -> None:
    """Give the sections their vectors first, unless over `most` of them lack one."""
    left = answerer.index_vectors(0)
    if left > most:
        if not quiet:
            advice = "`index` or `serve` makes the rest searchable by meaning."
            print(f"{left:,} sections are found by keywords only. {advice}", file=sys.stderr)
        return
    while left:
        if left > 100:
            print(f"Indexing: {left:,} sections to go.", file=sys.stderr)
        left = answerer.index_vectors(10)


def _typed() -> Iterator[str]:
    while True:
        if sys.stdin.isatty():
            print("\n? ", end="", file=sys.stderr, flush=True)
        if not (line := sys.stdin.readline()):
            return
        if line.strip():
            yield line.strip()


def _show_sources(answer: "Answer") -> None:
    from agent.answer.types import REFUSAL

    lines = [""] if answer.text else []
    if not answer.supported and answer.kind != "small talk":
        lines.append(REFUSAL + " Do not rely on it." * bool(answer.text))
    for source in answer.sources[:5]:
        place = " > ".join(filter(None, (source.title, source.heading)))
        lines.append(f"Source: {place} ({source.url or source.file})")
    print_lines(lines)
    sys.stdout.flush()


def index(args: Namespace) -> None:
    """Bring the search up to date, vectors included. It goes on where it was stopped."""
    with _answerer(args.settings, math.inf) as answerer:
        print_lines(f"Left out {error}" for _, error in answerer.index.unreadable())
        print(f"{answerer.index.page_count():,} pages are searchable.")


def evaluate(args: Namespace) -> None:
    """Score the current model on a file of questions, closed-book unless told."""
    from agent.answer.memory import fit_to_show, recall_all
    from agent.exam.questions import read_questions

    questions = read_questions(args.file)
    asked = [question.question for question in questions]
    answers: Sequence[str]
    if args.with_pages:
        with _answerer(args.settings) as answerer:
            shown = answers = [answerer.ask(question).text for question in asked]
    else:
        answers = recall_all(asked, args.settings)
        shown = fit_to_show(answers, args.settings)
    results = [
        {"question": question.question, "answer": text, "correct": question.accepts(answer)}
        for question, answer, text in zip(questions, answers, shown, strict=True)
    ]
    correct = sum(bool(result["correct"]) for result in results)
    if args.json:
        return print_json({"correct": correct, "total": len(results), "results": results})
    print_lines(f"{'✓' if r['correct'] else '✗'} {r['question']}  {r['answer']}" for r in results)
    print(f"{correct} of {len(results)} right ({correct / len(results):.0%}).")
