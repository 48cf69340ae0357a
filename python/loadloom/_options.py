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


def is_off(value: object) -> bool:
    """Whether it is `None` or `False`, NumPy's too. Both leave an option at its default."""
    return value is None or not isinstance(value, str | os.PathLike) and option_text(value) == "false"


def switch(name: str, value: object) -> bool:
    if not is_off(value) and (isinstance(value, str) or option_text(value) != "true"):
        raise InputError(f"`{name}` cannot be {value!r}; give True or False")
    return not is_off(value)


def typed(options: Mapping[str, object]) -> list[tuple[str, bool | float | str]]:
    """The options of the replay itself that are given."""
    given = [(key, value) for key, value in options.items() if not is_off(value) and key not in READING]
    return [(key, value if isinstance(value, int | float) else option_text(value)) for key, value in given]


def as_keywords(message: str, names: Iterable[str]) -> str:
    """Has a message of the command line name options as Python does."""
    import re

    for name in names:
        message = re.sub(rf"['`]?--{name.replace('_', '-')}(?![\w-])( <[^>]*>)?['`]?", f"`{name}`", message)
    return message


def whole(name: str, value: object, least: int, most: int) -> int:
    text = spelled(value)
    if not (text.isdecimal() and least <= int(text) <= most):
        raise InputError(f"`{name}` cannot be {value}; give a whole number from {least} to {most}")
    return int(text)


def checked_seed(seed: int) -> int:
    return whole("seed", operator.index(seed), 0, 2**64 - 1)
