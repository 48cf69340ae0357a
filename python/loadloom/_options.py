"""Keyword options, which are the command line's flags with `_` for `-`."""

from __future__ import annotations

import datetime
import operator
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, TypeAlias, TypedDict

from ._errors import InputError
from ._inputs import is_list, spelled

Duration: TypeAlias = float | str | datetime.timedelta
Columns: TypeAlias = Mapping[str, str] | Sequence[str]


class Options(TypedDict, total=False):
    """The options of a replay. `None` leaves one at its default."""

    format: str | None
    columns: Columns | None
    cluster_columns: Columns | None
    load: float | None
    enforce: bool | None
    estimate_error: float | None
    missing_estimates: Literal["exact", "learned"] | None
    warm_up: Duration | None
    monitor_period: Duration | None
    events: str | os.PathLike[str] | None
    mtbf: Duration | None
    mttr: Duration | None
    retries: int | None
    power_off_after: Duration | None
    right_size: bool | None
    electricity_price: float | str | os.PathLike[str] | None
    carbon_intensity: float | str | os.PathLike[str] | None
    fleet: int | None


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


def flags(options: Mapping[str, object]) -> list[str]:
    words = []
    for name, value in options.items():
        flag, text = "--" + name.replace("_", "-"), option_text(value)
        is_switch = text in ("true", "false") and not isinstance(value, str | os.PathLike)
        if value is not None and not (is_switch and text == "false"):
            words.append(flag if is_switch else f"{flag}={text}")
    return words


def as_keywords(message: str, names: Iterable[str]) -> str:
    """Has a message of the command line name options as Python does."""
    import re

    for name in names:
        message = re.sub(rf"['`]?--{name.replace('_', '-')}(?![\w-])( <[^>]*>)?['`]?", f"`{name}`", message)
    return message


def checked_seed(seed: int) -> int:
    if not 0 <= operator.index(seed) < 2**64:
        raise InputError(f"the seed cannot be {seed}; give a whole number from 0 to 2**64 - 1")
    return operator.index(seed)
