"""Keyword options, which are the command line's flags with `_` for `-`."""

from __future__ import annotations

import datetime
import operator
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

from . import _native
from ._errors import InputError
from ._inputs import is_list, spelled

Columns: TypeAlias = Mapping[str, str] | Sequence[str]

Option: TypeAlias = bool | float | str | datetime.timedelta | os.PathLike[str] | Columns | None
"""The value of an option. `None` leaves it at its default."""

READING = ["format", "columns", "cluster_columns"]
OPTIONS = [*READING, *_native.option_keys()]


def check_names(options: Iterable[str], known: Iterable[str]) -> None:
    for name in options:
        if name not in known:
            import difflib

            close = difflib.get_close_matches(name, list(known), n=1)
            cure = f"did you mean `{close[0]}`?" if close else f"the options are {', '.join(known)}"
            raise TypeError(f"there is no option `{name}`; {cure}")


def option_text(value: Any) -> str:
    if isinstance(value, Mapping):
        return ",".join(f"{ours}={theirs}" for ours, theirs in value.items())
    return ",".join(map(spelled, value)) if is_list(value) else spelled(value)


def typed(options: Mapping[str, object]) -> list[tuple[str, bool | float | str]]:
    """The options of the replay itself that are given."""
    given = [(key, value) for key, value in options.items() if value is not None and key not in READING]
    return [(key, value if isinstance(value, int | float) else option_text(value)) for key, value in given]


def as_keywords(message: str, names: Iterable[str]) -> str:
    """Has a message of the command line name options as Python does."""
    import re

    for name in names:
        message = re.sub(rf"['`]?--{name.replace('_', '-')}(?![\w-])( <[^>]*>)?['`]?", f"`{name}`", message)
    return message


def whole(name: str, value: int, least: int, most: int) -> int:
    if not least <= operator.index(value) <= most:
        raise InputError(f"`{name}` cannot be {value}; give a whole number from {least} to {most}")
    return operator.index(value)


def checked_seed(seed: int) -> int:
    return whole("seed", seed, 0, 2**64 - 1)
