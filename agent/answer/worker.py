"""The daemon's child for the Corpus and Ask tabs: one JSON request a line, one reply a line."""

import json
import sys
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from typing import Any

from agent.answer.browse import find_pages, page_details
from agent.answer.loading import open_answerer
from agent.answer.search import open_search
from agent.config import make_config
from agent.errors import AgentError
from agent.model.prompt import checked_question
from agent.storage import explain


def main() -> None:
    replies, sys.stdout = sys.stdout, sys.stderr  # A library's print must not become a reply.
    values, folder = json.loads(sys.stdin.readline())
    config = make_config(values, Path(folder))
    with ExitStack() as stack:
        search = cache(
            lambda: stack.enter_context(open_search(config.corpus.dir.resolve(), config))
        )
        answerer = cache(lambda: stack.enter_context(open_answerer(config)))

        def ask(question: str, closed_book: bool) -> dict[str, Any]:
            question = checked_question(question)
            answerer().search.update()
            return answerer().ask(question, closed_book).to_json()

        tasks: dict[str, Any] = {
            "ask": ask,
            "pages": lambda query: find_pages(search(), query, config),
            "page": lambda identity: page_details(identity, config),
        }
        for line in sys.stdin:
            task, *arguments = json.loads(line)
            try:
                reply = tasks[task](*arguments)
            except AgentError as error:
                reply = {"error": str(error)}
            except OSError as error:
                reply = {"error": explain(error)}
            print(json.dumps(reply), file=replies, flush=True)


if __name__ == "__main__":
    main()
