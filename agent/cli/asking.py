"""The commands that question the current model: `ask` and `eval`."""

import sys
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from agent.cli.commands import AddCommand, print_json, print_lines, printable

if TYPE_CHECKING:
    from agent.answer.asking import Answer


def register(add: AddCommand) -> None:
    parser = add("ask", ask, json=True)
    parser.add_argument(
        "question", nargs="?", metavar="QUESTION", help="if left out: one a line, until Ctrl-D"
    )
    parser.add_argument("--closed-book", action="store_true", help="use the model's memory alone")
    parser = add("eval", evaluate, json=True)
    parser.add_argument("file", type=Path, metavar="FILE", help="JSON Lines: question, answers")
    parser.add_argument("--with-pages", action="store_true", help="answer as `ask` does")


def ask(args: Namespace) -> None:
    """Answer a question with the current model, and show the source."""
    from agent.answer.loading import open_answerer
    from agent.model.prompt import checked_question

    def stream(text: str) -> None:
        if not args.json:
            print(printable(text), end="", flush=True)

    questions = _typed() if args.question is None else [checked_question(args.question)]
    with open_answerer(args.settings) as answerer:
        for number, question in enumerate(questions):
            if number:
                answerer.search.update()
            answer = answerer.ask(checked_question(question), args.closed_book, stream)
            print_json(answer.to_json()) if args.json else _show_source(answer)


def _typed() -> Iterator[str]:
    while True:
        if sys.stdin.isatty():
            print("\n? ", end="", file=sys.stderr, flush=True)
        if not (line := sys.stdin.readline()):
            return
        if line.strip():
            yield line.strip()


def _show_source(answer: "Answer") -> None:
    lines = [""] if answer.text else []
    if not answer.supported:
        lines.append(
            "The pages do not support an answer to this."
            + " Do not rely on it." * bool(answer.text)
        )
    if source := answer.source:
        label = "Source" if answer.supported else "Nearest page"
        lines.append(f"{label}: {source.title} ({source.url or source.file})")
        if source.text != answer.text:
            lines.append(f"  It says: {source.text}")
    print_lines(lines)


def evaluate(args: Namespace) -> None:
    """Score the current model on a file of questions, closed-book unless told."""
    from agent.answer.loading import answers_to
    from agent.exam.questions import read_questions

    questions = read_questions(args.file)
    answers = answers_to([q.question for q in questions], args.settings, args.with_pages)
    results = [
        {"question": question.question, "answer": answer, "correct": question.accepts(answer)}
        for question, answer in zip(questions, answers, strict=True)
    ]
    correct = sum(bool(result["correct"]) for result in results)
    if args.json:
        return print_json({"correct": correct, "total": len(results), "results": results})
    print_lines(f"{'✓' if r['correct'] else '✗'} {r['question']}  {r['answer']}" for r in results)
    print(f"{correct} of {len(results)} right ({correct / len(results):.0%}).")
