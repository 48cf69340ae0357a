"""`sweep`, which puts its arguments into a study file for the engine."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from typing import Any

from . import _native
from ._errors import InputError
from ._inputs import Frame, Input, Recipe, at_row, frame_of, is_list, settings, spelled
from ._options import option_text
from ._policy import AnyPolicy, Searching, listed, renamed, split
from ._results import Sweep

# The options that a study has in its [[workload]] and [[cluster]] tables, with their keys there.
READING = {
    "workload": {"format": "format", "columns": "columns", "split": "split"},
    "cluster": {"cluster_columns": "columns"},
}


def _toml(value: Any) -> str:
    """A value in TOML. The reader of studies takes text for any single value."""
    import json

    if isinstance(value, Mapping):
        pairs = (f"{_toml(key)} = {_toml(inner)}" for key, inner in value.items() if inner is not None)
        return f"{{ {', '.join(pairs)} }}"
    if is_list(value):
        return f"[{', '.join(_toml('never' if one is None else one) for one in value)}]"
    return json.dumps(spelled(value), ensure_ascii=False)


class _Inputs:
    """Names the tables in memory, which stand in a study where files would."""

    def __init__(self) -> None:
        self.tables: dict[str, Frame] = {}
        self.called: dict[str, str] = {}

    def entries(self, what: str, inputs: Any, options: dict[str, Any]) -> list[dict[str, object]]:
        """The study's tables for one input, or for several by name. Takes the options that go there."""
        given = {key: options.pop(name, None) for name, key in READING[what].items()}
        reading = {key: option_text(value) for key, value in given.items() if value is not None}
        named = inputs if isinstance(inputs, Mapping) else {} if inputs is None else {None: inputs}
        return [self.entry(what, name, source, reading) for name, source in named.items()]

    def entry(self, what: str, name: str | None, source: Input, reading: dict[str, str]) -> dict[str, object]:
        if isinstance(source, Recipe):
            return {"name": name, **settings(source)}
        if isinstance(source, str | os.PathLike):
            return {"name": name or source, "file": os.path.abspath(os.path.expanduser(source)), **reading}
        file = f"<table {len(self.tables) + 1}>"
        self.tables[file], self.called[file] = frame_of(source, what), what if name is None else f"{what} `{name}`"
        return {"name": name or what, "file": file, **reading}

    def reworded(self, message: str, study: str) -> str:
        """Leaves the files that the user did not write out of a message."""
        import re

        for file, what in self.called.items():
            message = at_row(message, file, what)
        return re.sub(re.escape(study) + r"(:\d+)*: ", "", message)


def sweep(
    workload: Input | Mapping[str, Input],
    cluster: Input | Mapping[str, Input] | None = None,
    policies: AnyPolicy | Iterable[AnyPolicy] | None = None,
    *,
    seeds: int | Iterable[int] | None = None,
    metrics: Iterable[str] | None = None,
    baseline: AnyPolicy | None = None,
    **options: object,
) -> Sweep:
    """Runs every combination of policies, inputs, options and seeds, with confidence intervals, as `loadloom sweep` does.

    Args:
        workload: As for `simulate`, or a dict of several by name. Or a study file, whose name ends in `.toml`; beside
            that, only policies of your own can be given.
        cluster: As for `simulate`, or a dict of several by name.
        policies: As for `compare`, but optimisers alone run alone. An object of your own is copied for each run.
        seeds: A count (30 is the seeds 1 to 30), or the seeds. By default 1.
        metrics: What the text and the report show. The first decides which policy is best.
        baseline: The policy that the others are compared with, or its name. By default the first; or the first
            built-in one, if `policies` has none.
        **options: The keys of a study's `[replay]` table. A list makes an axis, as in `load=[0.8, 1.0]`. With
            `split=True` each seed replays its own part of a log.
    """
    import tempfile

    asked = listed(policies)
    specs, mine = split(asked, copied=True)
    mine = renamed(mine, specs)
    baseline = asked[0] if baseline is None and specs and not isinstance(asked[0], str) else baseline
    if not isinstance(baseline, str | None):
        objects = [policy for policy in asked if not isinstance(policy, str)]
        if baseline not in objects:
            raise InputError("the baseline is not among the policies; add it to them")
        baseline = mine[objects.index(baseline)].name
    top = {"seeds": seeds, "metrics": metrics, "baseline": baseline, "policies": specs or None}
    top = {key: value for key, value in top.items() if value is not None}
    with tempfile.TemporaryDirectory(prefix="loadloom-", ignore_cleanup_errors=True) as scratch:
        if isinstance(workload, str | os.PathLike) and os.fspath(workload).lower().endswith(".toml"):
            if top or options or cluster is not None:
                raise InputError("beside a study file, only policies of your own can be given; put the rest in the file")
            return Sweep(_native.sweep(os.path.expanduser(workload), None, [], mine, scratch))
        if asked and all(isinstance(policy, Searching) for policy in asked):
            top["policies"] = []
        named, path = _Inputs(), os.path.join(scratch, "sweep")
        inputs = {what: named.entries(what, one, options) for what, one in (("workload", workload), ("cluster", cluster))}
        study = {"title": "Sweep", **top, **inputs, "replay": options}
        text = "".join(f"{key} = {_toml(value)}\n" for key, value in study.items())
        try:
            return Sweep(_native.sweep(path, text, list(named.tables.items()), mine, scratch))
        except InputError as error:
            error.args = (named.reworded(str(error), path),)
            raise
