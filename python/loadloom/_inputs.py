"""Turns what users have into what the engine reads. Tables in memory become CSV, so that they mean what a file would."""

from __future__ import annotations

import datetime
import os
import sys
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, TypeAlias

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
    """A value as a cell or a flag has it. What is missing is empty."""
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


def _cells(column: Any) -> list[Any]:
    if str(column.dtype).lower() in ("float32", "float[pyarrow]"):
        return list(column.to_numpy("float32", na_value=float("nan")))
    cells: list[Any] = column.tolist()
    return cells


def _columns(table: Any, what: str) -> list[tuple[object, list[Any]]]:
    if is_frame(table):
        levels = [name for name in table.index.names if name is not None and name not in table.columns]
        return [(name, table.index.get_level_values(name).tolist()) for name in levels] + [
            (name, _cells(column)) for name, column in table.items()
        ]
    rows = list(table) if is_list(table) else None
    if rows is None or not all(isinstance(row, Mapping) for row in rows):
        raise TypeError(f"the {what} must be a path, a list of dicts, a pandas DataFrame or a Recipe")
    return [(name, [row.get(name) for row in rows]) for name in dict.fromkeys(name for row in rows for name in row)]


def csv_of(table: Table, what: str) -> bytes:
    """A list of dicts or a frame as CSV."""
    import csv
    import io

    columns = _columns(table, what)
    rows = list(zip(*(map(spelled, values) for _, values in columns)))
    if not rows:
        raise InputError(f"the {what} is empty; give it at least one row with a value")
    # In a file an empty row means nothing, and a row that begins with # is a comment unless it is quoted.
    if (empty := ("",) * len(columns)) in rows:
        raise InputError(f"row {rows.index(empty)} of the {what} (counted from 0) is empty; fill it or drop it")
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_ALL, lineterminator="\n")
    writer.writerow(str(name) for name, _ in columns)
    writer.writerows(rows)
    return text.getvalue().encode()


def given(source: Input, what: str) -> str | bytes | list[tuple[str, str]]:
    """A path, the content of a table, or the settings of a recipe."""
    if isinstance(source, str | os.PathLike):
        return os.path.expanduser(source)
    if not isinstance(source, Recipe):
        return csv_of(source, what)
    pairs = []
    for key, value in settings(source).items():
        several: Any = value if is_list(value) else [value]
        if is_list(value) and key != "class":
            raise InputError(f"`{key}` of the recipe is a list; write `choice:A,B` to draw from it, or call sweep")
        pairs += [(key, spelled(one)) for one in several]
    return pairs


def at_row(message: str, name: str, what: str, content: bytes) -> str:
    """Has a message about a line of `content`, which it calls `name`, point at the row of the table instead."""
    import csv
    import io
    import re

    def place(match: re.Match[str]) -> str:
        reader = csv.reader(io.StringIO(content.decode()))
        # Row -1 is the header. A cell may hold several lines.
        row = next((row for row, _ in enumerate(reader, -1) if reader.line_num >= int(match[1] or 0)), -1)
        return f"the {what}" if row < 0 else f"row {row} of the {what} (counted from 0)"

    return re.sub(re.escape(name) + r"(?::(\d+))?", place, message)
