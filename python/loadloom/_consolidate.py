"""The policy `consolidate`, with parts of the user's own."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from ._native import HostLoad, VmLoad

Detect = Callable[[HostLoad], bool]
Select = Callable[[list[VmLoad]], VmLoad]
Place = Callable[[VmLoad, list[HostLoad]], HostLoad | None]


class Parts(NamedTuple):
    """What the engine takes."""

    spec: str
    detect: Detect | None
    select: Select | None
    place: Place | None


class Consolidate:
    """The policy `consolidate`, in which a function can take the place of each part.

    `detect` says whether a host is overloaded. `select` picks the VM that leaves it. `place` gets a VM and the hosts that
    could take it, and picks one, or `None` to leave the VM where it is. The first two can also be the word for a built-in
    part. Further keywords are the policy's other parameters.
    """

    __module__ = "loadloom"

    def __init__(
        self,
        detect: str | Detect = "lr",
        select: str | Select = "mmt",
        place: Place | None = None,
        *,
        name: str | None = None,
        **parameters: str | float,
    ) -> None:
        given = {"detect": detect, "select": select, **({} if place is None else {"place": place}), **parameters}
        spec = ",".join(f"{key}={value}" for key, value in given.items() if not callable(value))
        shown = ",".join(f"{key}={getattr(value, '__name__', value)}" for key, value in given.items())
        self.name = name or f"consolidate:{shown}"
        self._parts = Parts(
            f"consolidate:{spec}",
            detect if callable(detect) else None,
            select if callable(select) else None,
            place if callable(place) else None,
        )
