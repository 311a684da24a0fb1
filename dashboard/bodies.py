"""Reading a request's JSON, and waiting for an answer on its behalf."""

import json
from collections.abc import Generator, Iterator
from contextlib import closing
from typing import Any, TypeVar

from flask import request
from pydantic import BaseModel, ConfigDict, ValidationError
from werkzeug.exceptions import BadRequest

Event = dict[str, Any]
KEPT_TURNS = 10
LONGEST_TURN = 4000


class Body(BaseModel):
    model_config = ConfigDict(strict=True)


Parsed = TypeVar("Parsed", bound=Body)


def parse(model: type[Parsed]) -> Parsed:
    try:
        # A client that shortens a message may cut an emoji in half, which pydantic would refuse.
        text = json.dumps(json.loads(request.get_data()), ensure_ascii=False)
        return model.model_validate_json(text.encode(errors="replace"))
    except ValidationError as error:
        fault = error.errors()[0]
        where = ".".join(map(str, fault["loc"])) or "The request's JSON"
        raise BadRequest(f"{where}: {fault['msg']}. Mend it and send it again.") from None
    except (ValueError, RecursionError) as error:
        raise BadRequest(f"The request is not JSON: {error}. Send a JSON object.") from None


def recent(history: list[tuple[str, str]]) -> list[tuple[str, str]]:
    return [(q[:LONGEST_TURN], answer[:LONGEST_TURN]) for q, answer in history[-KEPT_TURNS:]]


def while_connected(events: Generator[Event]) -> Iterator[Event]:
    """The events, for as long as the client stays."""
    left = request.environ.get("waitress.client_disconnected", lambda: False)
    first = next(events)  # A refusal is raised now, while it can still set the status.

    def rest() -> Iterator[Event]:
        with closing(events):
            yield first
            for event in events:
                yield event
                if left():
                    return

    return rest()
