"""What is left of a result in a pickle: its figures and tables, without the engine's objects."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from ._errors import Error

Call = tuple[str, ...]


class Snapshot:
    """Stands in for an object of the engine, with the answers that it gave to some calls."""

    def __init__(self, inner: object, calls: Iterable[Call]) -> None:
        self._answers: dict[Call, Any] = {}
        for name, *arguments in calls:
            self._answers[name, *arguments] = getattr(inner, name)(*arguments)

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name.startswith("_"):
            raise AttributeError(name)

        def answer(*arguments: str) -> Any:
            if (name, *arguments) not in self._answers:
                raise Error("a result that was pickled has only its figures and tables; do this where it was made")
            return self._answers[name, *arguments]

        return answer
