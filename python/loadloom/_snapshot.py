"""A result in a pickle: all that the engine's object had to say, in its place."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from ._errors import Error, InputError

Call = tuple[str, ...]


class Packed:
    """An answer that takes little room until it is asked for."""

    def __init__(self, answer: object) -> None:
        import pickle
        import zlib

        self._bytes = zlib.compress(pickle.dumps(answer), 1)

    def unpacked(self) -> Any:
        import pickle
        import zlib

        return pickle.loads(zlib.decompress(self._bytes))


class Snapshot:
    """Stands in for an object of the engine, with what it answered to some calls, or raised."""

    def __init__(self, inner: object, calls: Iterable[Call]) -> None:
        self._answers: dict[Call, Any] = {}
        self.add(inner, calls, Packed)

    def add(self, inner: object, calls: Iterable[Call], keep: Callable[[Any], object]) -> None:
        for name, *arguments in calls:
            try:
                self._answers[name, *arguments] = keep(getattr(inner, name)(*arguments))
            except Error as error:
                self._answers[name, *arguments] = error

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name.startswith("_"):
            raise AttributeError(name)

        def answer(*arguments: str) -> Any:
            choices = ", ".join(call[1] for call in self._answers if call[0] == name and len(call) == 2)
            missing = InputError(f"this result has nothing for {', '.join(map(repr, arguments))}; the choices are {choices}")
            kept = self._answers.get((name, *arguments), missing)
            if isinstance(kept, Error):
                raise kept
            return kept.unpacked() if isinstance(kept, Packed) else kept

        return answer
