"""OpenAI's chat protocol, for chat clients. docs/clients.md tells what is used of a request."""

import json
import re
import time
from collections.abc import Iterable, Iterator
from typing import Annotated, Any, Literal
from uuid import uuid4

from flask import Flask, Response, request
from flask.typing import ResponseReturnValue
from pydantic import Field
from werkzeug.exceptions import BadRequest, NotFound

from dashboard.bodies import Body, Event, parse, recent, while_connected
from dashboard.chat_text import Escaper, complaint, footer, split_reply, task_reply
from dashboard.guards import open_to
from dashboard.interface import Feedback, QueryClient

MODEL = "hldp-agent"
_TOKEN = re.compile(r"[\u3400-\u9fff]|[^\W\u3400-\u9fff]+|\S")
_ERRORS = {
    401: ("invalid_request_error", "invalid_api_key"),
    429: ("rate_limit_error", "rate_limit_exceeded"),
}


class Part(Body):
    type: str
    text: str = ""


class Message(Body):
    role: Literal["system", "developer", "user", "assistant", "tool", "function"]
    content: str | list[Part] | None = None

    @property
    def text(self) -> str:
        if isinstance(self.content, list):
            return "\n".join(part.text for part in self.content if part.type == "text")
        return self.content or ""


class StreamOptions(Body):
    include_usage: bool | None = None


class Chat(Body):
    messages: Annotated[list[Message], Field(min_length=1)]
    stream: bool | None = None
    stream_options: StreamOptions | None = None
    n: Literal[1] | None = None


def error_body(message: str, status: int) -> dict[str, Any]:
    usual = "server_error" if status >= 500 else "invalid_request_error"
    type, code = _ERRORS.get(status, (usual, None))
    return {"error": {"message": message, "type": type, "param": None, "code": code}}


def add_openai_routes(
    app: Flask, queries: QueryClient, feedback: Feedback, explained: type[Exception]
) -> None:
    model = {"id": MODEL, "object": "model", "created": int(time.time()), "owned_by": MODEL}

    @app.get("/v1/models")
    @open_to("colleague")
    def models() -> dict[str, Any]:
        return {"object": "list", "data": [model]}

    @app.get("/v1/models/<path:name>")
    @open_to("colleague")
    def one_model(name: str) -> dict[str, Any]:
        if name != MODEL:
            raise NotFound(f"The one model is called {MODEL}.")
        return model

    @app.post("/v1/chat/completions")
    @open_to("colleague")
    def complete() -> ResponseReturnValue:
        chat = parse(Chat)
        pieces = reply(*_conversation(chat.messages))
        head = {"id": f"chatcmpl-{uuid4().hex}", "created": int(time.time()), "model": MODEL}
        if chat.stream:
            events = _chunks(pieces, chat, head, explained)
            return Response(
                events, mimetype="text/event-stream", headers={"X-Accel-Buffering": "no"}
            )
        text = "".join(pieces)
        message = {"role": "assistant", "content": text}
        choice = {"index": 0, "message": message, "logprobs": None, "finish_reason": "stop"}
        return head | {"object": "chat.completion", "choices": [choice]} | _usage(chat, text)

    def reply(question: str, turns: list[tuple[str, str]]) -> Iterable[str]:
        if text := task_reply(question):
            return [text]
        turns = [turn for turn in turns if complaint(turn[0]) is None]
        if turns and (note := complaint(question)) is not None:
            feedback.mark_wrong(turns[-1][0], *split_reply(turns[-1][1]), note)
            return ["Thank you. The owner will see that this answer was marked wrong."]
        history = [(asked, split_reply(answer)[0]) for asked, answer in turns]
        return _markdown(
            while_connected(queries.ask(question, recent(history), False)), request.url_root
        )


def _conversation(messages: list[Message]) -> tuple[str, list[tuple[str, str]]]:
    """The last of the user's messages, and the turns before it."""
    turns: list[tuple[str, str]] = []
    for message in messages:
        if message.role == "user":
            turns.append((message.text, ""))
        elif message.role == "assistant" and turns and message.text:
            turns[-1] = turns[-1][0], message.text
    if not turns or not turns[-1][0].strip():
        raise BadRequest("The last message of the user has no text. Send the question as text.")
    return turns[-1][0], [turn for turn in turns[:-1] if turn[1]]


def _markdown(events: Iterator[Event], dashboard: str) -> Iterator[str]:
    """An empty piece means that the answer is still to come."""
    escaper = Escaper()
    for event in events:
        if "answer" in event:
            yield escaper.finish() + footer(event, dashboard)
        else:
            yield escaper.feed(event.get("text", ""))


def _chunks(
    pieces: Iterable[str], chat: Chat, head: dict[str, Any], explained: type[Exception]
) -> Iterator[str]:
    def chunk(choices: list[dict[str, Any]], **more: Any) -> str:
        return _event(head | {"object": "chat.completion.chunk", "choices": choices, **more})

    def delta(reason: str | None = None, **fields: str) -> str:
        return chunk([{"index": 0, "delta": fields, "logprobs": None, "finish_reason": reason}])

    text = ""
    yield delta(role="assistant", content="")
    try:
        for piece in pieces:
            text += piece
            # A comment keeps a proxy from closing a connection that waits in the queue.
            yield delta(content=piece) if piece else ": waiting\n\n"
    except explained as error:
        yield _event(error_body(str(error), 503))
        return
    yield delta("stop")
    if chat.stream_options and chat.stream_options.include_usage:
        yield chunk([], **_usage(chat, text))
    yield "data: [DONE]\n\n"


def _event(value: dict[str, Any]) -> str:
    return f"data: {json.dumps(value)}\n\n"


def _usage(chat: Chat, reply: str) -> dict[str, dict[str, int]]:
    """In words and marks: a quoted answer passes through no model's tokenizer."""
    asked = sum(len(_TOKEN.findall(message.text)) for message in chat.messages)
    given = len(_TOKEN.findall(reply))
    counts = {"prompt_tokens": asked, "completion_tokens": given, "total_tokens": asked + given}
    return {"usage": counts}
