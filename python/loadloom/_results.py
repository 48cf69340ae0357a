"""What the calls give back. pandas is imported only when a frame is asked for."""

from __future__ import annotations

import os
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

from . import _native
from ._inputs import PathLike
from ._snapshot import Call, Snapshot

if TYPE_CHECKING:
    import pandas


def _frame(data: Any) -> pandas.DataFrame:
    import pandas

    return pandas.DataFrame(data)


def _loads(text: str) -> dict[str, Any]:
    import json

    loaded: dict[str, Any] = json.loads(text)
    return loaded


class _Result:
    _inner: _native.RunResult | _native.ComparisonResult | _native.SweepResult
    # What a pickle keeps, beside the text and the JSON.
    _kept: ClassVar[list[Call]] = []

    @cached_property
    def metrics(self) -> dict[str, Any]:
        """The object that the command prints with `--json`."""
        return _loads(self._inner.json())

    def report(self, path: PathLike) -> None:
        """Writes the report, as one HTML file that opens offline."""
        _native.save(os.path.expanduser(path), self._inner.html())

    def __repr__(self) -> str:
        return self._inner.text()

    def __getstate__(self) -> dict[str, object]:
        return {"_inner": Snapshot(self._inner, [("text",), ("json",), *self._kept])}

    def __copy__(self) -> Self:
        twin = object.__new__(type(self))
        twin._inner = self._inner
        return twin

    def __deepcopy__(self, memo: object) -> Self:
        return self.__copy__()

    def _repr_html_(self) -> str | None:
        import html

        if isinstance(self._inner, Snapshot):
            return None

        # A frame keeps the page's styles and scripts apart from the notebook's.
        return (
            '<iframe title="Loadloom report" sandbox="allow-scripts allow-downloads" '
            f'style="width: 100%; height: 720px; border: 0" srcdoc="{html.escape(self._inner.html())}"></iframe>'
        )


class Run(_Result):
    """A completed run. It prints as its summary, and a notebook shows its report."""

    __module__ = "loadloom"
    _inner: _native.RunResult
    _kept: ClassVar[list[Call]] = [("schedule",), *(("json", by) for by in ("machine", "host", "job", "task"))]

    def __init__(self, result: _native.RunResult) -> None:
        self._inner = result

    @cached_property
    def schedule(self) -> pandas.DataFrame:
        """A row for each attempt, with the columns of the schedule file and the `reason` why it did not finish."""
        return _frame(self._inner.schedule())

    def by(self, what: Literal["machine", "host", "job", "task"]) -> pandas.DataFrame:
        """The figures of each machine, host, job or task."""
        return _frame(_loads(self._inner.json(what))["by_task" if what == "task" else f"{what}s"])

    def check(self) -> None:
        """Has a checker that shares no code with the simulator go over the schedule. Raises `RunError` at a fault."""
        self._inner.check()


class Comparison(_Result):
    """Runs of one workload, ranked. It prints as the table and the advice, and a notebook shows its report."""

    __module__ = "loadloom"
    _inner: _native.ComparisonResult

    def __init__(self, result: _native.ComparisonResult) -> None:
        self._inner = result

    @property
    def best(self) -> str | None:
        """The name of the policy that ranks first, unless it finished no task."""
        best: str | None = self.metrics["best"]
        return best

    @cached_property
    def table(self) -> pandas.DataFrame:
        """A row of metrics for each policy, best first and indexed by name."""
        rows = [{**result, **result["tasks"]} for result in self.metrics["results"]]
        rows = [
            {key: value for key, value in row.items() if key != "schema" and not isinstance(value, dict)} for row in rows
        ]
        return _frame(rows).set_index("policy")

    def run(self, policy: str) -> Run:
        """The whole run of the policy with this name, with its schedule."""
        names = [result["policy"] for result in self.metrics["results"]]
        if policy not in names:
            raise KeyError(f"`{policy}` is not among the policies compared: {', '.join(names)}")
        return Run(self._inner.run(policy))


class Sweep(_Result):
    """The results of a sweep. It prints as their tables, and a notebook shows its report."""

    __module__ = "loadloom"
    _inner: _native.SweepResult
    _kept: ClassVar[list[Call]] = [("runs_csv",), ("summary_csv",)]

    def __init__(self, result: _native.SweepResult) -> None:
        self._inner = result

    @cached_property
    def runs(self) -> pandas.DataFrame:
        """A row for each run, as in `runs.csv`."""
        return self._read(self._inner.runs_csv())

    @cached_property
    def summary(self) -> pandas.DataFrame:
        """A row for each combination and metric, with its interval and its verdict, as in `summary.csv`."""
        return self._read(self._inner.summary_csv())

    @staticmethod
    def _read(content: bytes) -> pandas.DataFrame:
        import io

        import pandas

        return pandas.read_csv(io.BytesIO(content), keep_default_na=False, na_values=[""])
