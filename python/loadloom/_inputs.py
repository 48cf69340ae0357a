"""Turns what users have into what the engine reads. Tables in memory go to it as columns."""

from __future__ import annotations

import datetime
import os
import sys
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from ._errors import InputError

if TYPE_CHECKING:
    import pandas

PathLike: TypeAlias = "str | os.PathLike[str]"
Table: TypeAlias = "PathLike | pandas.DataFrame | Iterable[Mapping[str, Any]]"
Input: TypeAlias = "Table | Recipe"


class Recipe:
    """Tasks or machines that are drawn anew for each seed.

    The options are those of `loadloom generate tasks` or `loadloom generate cluster`, with `_` for `-`, and `classes`
    for a list of `--class`. In `sweep`, a list of values makes an axis.

    >>> Recipe(count=1000, arrival="poisson:5/min", work="lognormal:10min,1")
    Recipe(count=1000, arrival='poisson:5/min', work='lognormal:10min,1')
    """

    __module__ = "loadloom"

    def __init__(self, **options: object) -> None:
        self._options = options

    def __repr__(self) -> str:
        return f"Recipe({', '.join(f'{key}={value!r}' for key, value in self._options.items())})"


def settings(recipe: Recipe) -> dict[str, object]:
    """The recipe's options under the engine's names."""
    return {"class" if key == "classes" else key: value for key, value in recipe._options.items() if value is not None}


def is_list(value: object) -> bool:
    """Whether it holds several values, as a list, a range or an array does."""
    return isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping) and getattr(value, "ndim", 1) > 0


def is_frame(value: object) -> bool:
    # Whoever has a frame has imported pandas, and nobody else should wait for it.
    return "pandas" in sys.modules and isinstance(value, sys.modules["pandas"].DataFrame)


def spelled(value: Any) -> str:
    """A value as a cell or an option has it. What is missing is empty."""
    if isinstance(value, str):
        return value
    if isinstance(value, float):
        # A column of whole numbers with gaps is one of floats, and may hold ids.
        return "" if value != value else float.__repr__(value).removesuffix(".0")
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int):
        return str(value)
    pandas = sys.modules.get("pandas")
    if value is None or pandas and (value is pandas.NA or value is pandas.NaT):
        return ""
    if isinstance(value, datetime.timedelta):
        # With its unit, which goes before one in the heading.
        return f"{value.total_seconds():.6f}s"
    if isinstance(value, datetime.date):
        return value.isoformat()
    if isinstance(value, os.PathLike | bytes):
        return os.fsdecode(value)
    if is_list(value):
        names = [spelled(one) for one in value]
        if spaced := [name for name in names if len(name.split()) > 1]:
            raise InputError(f"`{spaced[0]}` has a space, which would part it in two in a list; rename it")
        return " ".join(names)
    if type(value).__module__ == "numpy":
        if value.dtype.kind == "f":
            # The shortest digits for its own precision: widened, a float32 of 0.2 would be a little more.
            return spelled(float(str(value)))
        unit = {"M": "datetime64[us]", "m": "timedelta64[us]"}.get(value.dtype.kind)
        return spelled((value.astype(unit) if unit else value).item())
    return str(value)


class Frame(NamedTuple):
    """Each heading with its values: the bytes of an array of `float64`, or else a text for each row."""

    columns: list[tuple[str, bytes | list[str]]]


def _values(column: Any) -> bytes | list[str]:
    kind = str(column.dtype).lower()
    if kind == "float64" or kind == "int64" and (abs(column.to_numpy("float64", na_value=0)) < 2**53).all():
        numbers: bytes = column.to_numpy("float64", na_value=float("nan")).tobytes()
        return numbers
    narrow = kind in ("float32", "float[pyarrow]")
    return list(map(spelled, column.to_numpy("float32", na_value=float("nan")) if narrow else column.tolist()))


def _columns(table: Any, what: str) -> list[tuple[object, bytes | list[str]]]:
    if is_frame(table):
        levels = [name for name in table.index.names if name is not None and name not in table.columns]
        columns = [(name, table.index.get_level_values(name)) for name in levels] + list(table.items())
        return [(name, _values(column)) for name, column in columns]
    rows = list(table) if is_list(table) else None
    if rows is None or not all(isinstance(row, Mapping) for row in rows):
        raise TypeError(f"the {what} must be a path, a list of dicts, a pandas DataFrame or a Recipe")
    names = dict.fromkeys(name for row in rows for name in row)
    return [(name, [spelled(row.get(name)) for row in rows]) for name in names]


def frame_of(table: Table, what: str) -> Frame:
    """The columns of a list of dicts or of a DataFrame."""
    frame = Frame([(str(name), values) for name, values in _columns(table, what)])
    cells = [memoryview(values).cast("d") if isinstance(values, bytes) else values for _, values in frame.columns]
    if not cells or not cells[0]:
        raise InputError(f"the {what} is empty; give it at least one row with a value")
    # In a file an empty row means nothing, and here it would be a task that is dropped without a word.
    empty: Iterable[int] = range(len(cells[0]))
    for column in cells:
        empty = [row for row in empty if (cell := column[row]) == "" or cell != cell]
    for row in empty:
        raise InputError(f"row {row} of the {what} (counted from 0) is empty; fill it or drop it")
    return frame


def given(source: Input, what: str) -> str | Frame | list[tuple[str, str]]:
    """A path, the columns of a table, or the settings of a recipe."""
    if isinstance(source, str | os.PathLike):
        return os.path.expanduser(source)
    if not isinstance(source, Recipe):
        return frame_of(source, what)
    pairs = []
    for key, value in settings(source).items():
        several: Any = value if is_list(value) else [value]
        if is_list(value) and key != "class":
            raise InputError(f"`{key}` of the recipe is a list; write `choice:A,B` to draw from it, or call sweep")
        pairs += [(key, spelled(one)) for one in several]
    return pairs


def at_row(message: str, name: str, what: str) -> str:
    """Has a message about a line of a table, which it calls `name`, point at the row instead."""
    import re

    def place(match: re.Match[str]) -> str:
        row = int(match[1] or 0) - 2
        return f"the {what}" if row < 0 else f"row {row} of the {what} (counted from 0)"

    return re.sub(re.escape(name) + r"(?::(\d+))?", place, message)
