"""What the calls give back. pandas is imported only when a frame is asked for."""

from __future__ import annotations

import os
import warnings
from abc import ABC, abstractmethod
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, Self

from . import _native
from ._errors import Error, LoadloomWarning
from ._inputs import PathLike
from ._snapshot import Call, Snapshot

if TYPE_CHECKING:
    import pandas


def frame(data: Any) -> pandas.DataFrame:
    import pandas

    return pandas.DataFrame(data)


def _loads(text: str) -> dict[str, Any]:
    import json

    loaded: dict[str, Any] = json.loads(text)
    return loaded


def _report_calls(*more: Call) -> list[Call]:
    return [("text",), ("json",), ("html",), ("exports",), *more]


def _whole_run(run: _native.RunResult) -> Snapshot:
    lists = (("json", by) for by in ("machine", "host", "job", "task"))
    return Snapshot(run, _report_calls(("schedule",), ("check",), *lists))


class _Result(ABC):
    _inner: _native.RunResult | _native.ComparisonResult | _native.SweepResult

    @abstractmethod
    def _snapshot(self) -> Snapshot: ...

    @cached_property
    def metrics(self) -> dict[str, Any]:
        """The object that the command prints with `--json`."""
        return _loads(self._inner.json())

    def report(self, path: PathLike) -> None:
        """Writes the report, as one HTML file that opens offline."""
        _native.save(os.path.expanduser(path), _native.plotly().join(self._inner.html()))

    def export(self, folder: PathLike) -> list[str]:
        """Writes the report's charts as SVG, and its tables as Markdown and LaTeX. Gives the files' paths."""
        files = {os.path.join(os.path.expanduser(folder), name): text for name, text in self._inner.exports()}
        os.makedirs(os.path.expanduser(folder), exist_ok=True)
        for path, text in files.items():
            _native.save(path, text)
        return list(files)

    def __repr__(self) -> str:
        return self._inner.text()

    def __getstate__(self) -> dict[str, object]:
        return {"_inner": self._inner if isinstance(self._inner, Snapshot) else self._snapshot()}

    def __copy__(self) -> Self:
        twin = object.__new__(type(self))
        twin._inner = self._inner
        return twin

    def __deepcopy__(self, memo: object) -> Self:
        return self.__copy__()

    def _repr_html_(self) -> str | None:
        import html

        try:
            page = _native.plotly().join(self._inner.html())
        except Error:
            return None

        # A frame keeps the page's styles and scripts apart from the notebook's.
        return (
            '<iframe title="Loadloom report" sandbox="allow-scripts allow-downloads" '
            f'style="width: 100%; height: 720px; border: 0" srcdoc="{html.escape(page)}"></iframe>'
        )


class Run(_Result):
    """A completed run. It prints as its summary, and a notebook shows its report."""

    __module__ = "loadloom"
    _inner: _native.RunResult

    def __init__(self, result: _native.RunResult) -> None:
        self._inner = result

    def _snapshot(self) -> Snapshot:
        return _whole_run(self._inner)

    @cached_property
    def findings(self) -> dict[str, Any]:
        """What the policy has to tell, such as a search's `convergence`: numbers, and tables as frames."""
        return {name: frame(it) if isinstance(it, list) else it for name, it in self.metrics.get("findings", {}).items()}

    @cached_property
    def schedule(self) -> pandas.DataFrame:
        """A row for each attempt, with the columns of the schedule file and the `reason` why it did not finish."""
        return frame(self._inner.schedule())

    def by(self, what: Literal["machine", "host", "job", "task"]) -> pandas.DataFrame:
        """The figures of each machine, host, job or task."""
        return frame(_loads(self._inner.json(what))["by_task" if what == "task" else f"{what}s"])

    def check(self) -> None:
        """Has a checker that shares no code with the simulator go over the schedule. Raises `RunError` at a fault."""
        self._inner.check()


class Comparison(_Result):
    """Runs of one workload, ranked. It prints as the table and the advice, and a notebook shows its report."""

    __module__ = "loadloom"
    _inner: _native.ComparisonResult

    def __init__(self, result: _native.ComparisonResult) -> None:
        self._inner = result

    def _snapshot(self) -> Snapshot:
        snapshot = Snapshot(self._inner, _report_calls())
        with warnings.catch_warnings(action="ignore", category=LoadloomWarning):
            snapshot.add(self._inner, [("run", result["policy"]) for result in self.metrics["results"]], _whole_run)
        return snapshot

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
        return frame(rows).set_index("policy")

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

    def __init__(self, result: _native.SweepResult) -> None:
        self._inner = result

    def _snapshot(self) -> Snapshot:
        tables = ((f"{name}_csv",) for name in ("runs", "summary", "convergence", "fronts", "findings"))
        return Snapshot(self._inner, _report_calls(("tests_csv", "baseline"), ("tests_csv", "all"), *tables))

    @cached_property
    def runs(self) -> pandas.DataFrame:
        """A row for each run, as in `runs.csv`."""
        return self._read(self._inner.runs_csv())

    @cached_property
    def summary(self) -> pandas.DataFrame:
        """A row for each combination and metric, with its interval and its verdict, as in `summary.csv`."""
        return self._read(self._inner.summary_csv())

    def tests(self, pairs: Literal["baseline", "all"] = "baseline") -> pandas.DataFrame:
        """Friedman's test, and Wilcoxon's with Holm's correction, as in `tests.csv`.

        Args:
            pairs: Whether each policy is set against the baseline, or against every other.
        """
        return self._read(self._inner.tests_csv(pairs))

    @cached_property
    def convergence(self) -> pandas.DataFrame:
        """The mean convergence curve of each policy that searches, as in `convergence.csv`."""
        return self._read(self._inner.convergence_csv())

    @cached_property
    def fronts(self) -> pandas.DataFrame:
        """A row for each plan of each run's Pareto front, as in `fronts.csv`."""
        return self._read(self._inner.fronts_csv())

    @cached_property
    def findings(self) -> pandas.DataFrame:
        """A row for each number that a policy told of a run, as in `findings.csv`."""
        return self._read(self._inner.findings_csv())

    @staticmethod
    def _read(content: bytes) -> pandas.DataFrame:
        import io

        import pandas

        table, text = (
            pandas.read_csv(io.BytesIO(content), keep_default_na=False, na_values=[""], dtype=kind)
            for kind in (None, object)
        )
        # The parser of pandas 2 can be off in a number's last digit, and Python's is not.
        return table.assign(**{str(name): text[name].astype(float) for name in table.select_dtypes(float)})
