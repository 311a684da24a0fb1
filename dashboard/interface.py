"""What the page needs from the program that serves it. docs/dashboard.md lists the fields."""

from collections.abc import Generator, Sequence
from typing import Any, NamedTuple, Protocol


class Tokens(NamedTuple):
    owner: str
    ask: str | None
    visitors: bool
    """Whether progress may be watched on loopback without a token."""


class Reader(Protocol):
    def status(self) -> dict[str, Any]: ...

    def history(self) -> list[dict[str, Any]]: ...

    def curve(self, run_id: str) -> dict[str, list[float]]: ...


class Controls(Protocol):
    def run_now(self, fresh: bool) -> None: ...

    def pause(self) -> None: ...

    def resume(self) -> None: ...

    def forget_removed(self) -> None:
        """Delete the models that hold removed pages."""

    def use(self, run_id: str, confirmed: bool) -> int:
        """Make a model current, and return 0.

        If it holds removed pages and is not `confirmed`, change nothing, and return how many.
        """


class QueueFull(Exception):
    """Too many requests are waiting already."""


class QueryClient(Protocol):
    """The pages and the model. Any call may take many seconds, or raise `QueueFull`."""

    def find_pages(self, query: str, offset: int) -> dict[str, Any]: ...

    def page(
        self, identity: str, heading: str, quote: str, count_tokens: bool
    ) -> dict[str, Any]: ...

    def readiness(self) -> dict[str, Any]: ...

    def ask(
        self, question: str, history: Sequence[tuple[str, str]], closed_book: bool
    ) -> Generator[dict[str, Any]]:
        """Events: `waiting`, at least every second; pieces of `text`; and last, the `answer`."""


class Feedback(Protocol):
    """Refused questions, and answers that were marked wrong."""

    def mark_wrong(self, question: str, answer: str, pages: Sequence[str], note: str) -> None: ...

    def questions(self) -> list[dict[str, Any]]: ...

    def add_to_exam(self, id: int, answer: str) -> None: ...

    def delete(self, id: int) -> None: ...
