"""What the page needs from the program that serves it. docs/dashboard.md lists the fields."""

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

    def use(self, run_id: str, confirmed: bool) -> int:
        """Make a model current, and return 0.

        If it holds removed pages and is not `confirmed`, change nothing, and return how many.
        """


class QueryClient(Protocol):
    """The pages and the model. Any call may take many seconds."""

    def find_pages(self, query: str) -> dict[str, Any]: ...

    def page(self, identity: str) -> dict[str, Any]: ...

    def ask(self, question: str, closed_book: bool) -> dict[str, Any]: ...
