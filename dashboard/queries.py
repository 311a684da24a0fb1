"""The routes of the Corpus and Ask tabs."""

import json
from collections import deque
from collections.abc import Iterator
from typing import Annotated, Any

from flask import Flask, Response, g
from flask.typing import ResponseReturnValue
from pydantic import Field

from dashboard.bodies import Body, Event, parse, recent, while_connected
from dashboard.guards import open_to
from dashboard.interface import Feedback, QueryClient

Short = Annotated[str, Field(max_length=1000)]
_ROW = "/api/feedback/<int(max=9007199254740991):id>"


class PageSearch(Body):
    query: Short = ""
    offset: Annotated[int, Field(ge=0, le=10**9)] = 0


class PageRequest(Body):
    identity: str = ""
    heading: Annotated[str, Field(max_length=2000)] = ""
    quote: str = ""


class Question(Body):
    question: str = ""
    history: list[tuple[str, str]] = []
    closed_book: bool = False
    stream: bool = False


class WrongAnswer(Body):
    question: str
    answer: str
    pages: Annotated[list[Short], Field(max_length=1000)] = []
    note: Short = ""


class RightAnswer(Body):
    answer: Short


def add_query_routes(
    app: Flask, queries: QueryClient, feedback: Feedback, explained: type[Exception]
) -> None:
    # These are POSTs so that what people look for stays out of addresses and their history.
    @app.post("/api/pages")
    @open_to("colleague")
    def pages() -> dict[str, Any]:
        body = parse(PageSearch)
        found = queries.find_pages(body.query, body.offset)
        if g.role == "owner":
            return found
        listed = [_only(page, "identity", "title", "excerpt") for page in found["pages"]]
        return _only(found, "total", "matches", "page_size") | {"pages": listed}

    @app.post("/api/page")
    @open_to("colleague")
    def one_page() -> dict[str, Any]:
        body = parse(PageRequest)
        # The tokenizer takes seconds to load, which one who follows a source should not wait for.
        count_tokens = g.role == "owner" and not (body.heading or body.quote)
        page = queries.page(body.identity, body.heading, body.quote, count_tokens)
        readable = ("title", "file", "url", "hldp", "start", "cut", "section")
        return page if g.role == "owner" else _only(page, *readable)

    @app.get("/api/ask")
    @open_to("colleague")
    def readiness() -> dict[str, Any]:
        return queries.readiness()

    @app.post("/api/ask")
    @open_to("colleague")
    def ask() -> ResponseReturnValue:
        body = parse(Question)
        events = while_connected(queries.ask(body.question, recent(body.history), body.closed_book))
        if body.stream:
            return Response(lines(events), mimetype="application/x-ndjson")
        last = deque(events, maxlen=1)[0]
        return last.get("answer", {}) | {"synced_at": last.get("synced_at")}

    def lines(events: Iterator[Event]) -> Iterator[str]:
        try:
            yield from (json.dumps(event) + "\n" for event in events)
        except explained as error:
            yield json.dumps({"error": str(error)}) + "\n"

    @app.post("/api/wrong")
    @open_to("colleague")
    def mark_wrong() -> dict[str, Any]:
        body = parse(WrongAnswer)
        feedback.mark_wrong(body.question, body.answer, body.pages, body.note)
        return {}

    @app.get("/api/feedback")
    def unanswered() -> list[dict[str, Any]]:
        return feedback.questions()

    @app.post(f"{_ROW}/exam")
    def add_to_exam(id: int) -> list[dict[str, Any]]:
        feedback.add_to_exam(id, parse(RightAnswer).answer)
        return feedback.questions()

    @app.delete(_ROW)
    def delete(id: int) -> list[dict[str, Any]]:
        feedback.delete(id)
        return feedback.questions()


def _only(fields: dict[str, Any], *names: str) -> dict[str, Any]:
    return {name: fields[name] for name in names}
