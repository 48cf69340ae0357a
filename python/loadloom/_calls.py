"""`simulate`, `compare` and `run`."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple, TypeVar

from . import _native
from ._errors import InputError, warn
from ._inputs import Frame, Input, PathLike, Table, at_row, given, is_frame, is_list
from ._options import (
    OPTIONS,
    READING,
    Columns,
    Option,
    as_keywords,
    check_names,
    checked_seed,
    option_text,
    switch,
    typed,
    whole,
)
from ._policy import AnyPolicy, Searching, listed, name_of, own, renamed, split
from ._results import Comparison, Run

T = TypeVar("T")


class Source(NamedTuple):
    """A workload or a cluster, and how to read it."""

    content: str | Frame | list[tuple[str, str]]
    format: str | None
    columns: str | None


class Request:
    """Input and options on their way to the engine, whose complaints come back in the caller's terms."""

    def __init__(self, workload: Input, cluster: Input | None, options: Mapping[str, object]) -> None:
        check_names(options, OPTIONS)
        form, columns, theirs = (None if options.get(key) is None else option_text(options[key]) for key in READING)
        if cluster is None and theirs is not None:
            raise InputError("there are `cluster_columns` but no `cluster`; give the machines")
        self.workload = Source(given(workload, "workload"), form, columns)
        self.cluster = None if cluster is None else Source(given(cluster, "cluster"), None, theirs)
        self.options = typed(options)

    def ask(self, call: Callable[..., T], *arguments: object) -> T:
        try:
            return call(*arguments)
        except InputError as error:
            message = as_keywords(str(error), [*OPTIONS, "cluster", "cores", "state", "again"])
            error.args = (at_row(at_row(message, "<workload>", "workload"), "<cluster>", "cluster"),)
            raise

    def set_up(self, seed: int) -> _native.Replay:
        return self.ask(_native.Replay, self.workload, self.cluster, checked_seed(seed), self.options)


def simulated(request: Request, setup: _native.Replay, policy: AnyPolicy | None) -> Run:
    if policy is None or isinstance(policy, str):
        return Run(request.ask(setup.simulate, policy))
    return Run(setup.simulate_own(own(policy)))


def simulate(
    workload: Input,
    cluster: Input | None = None,
    policy: AnyPolicy | None = None,
    *,
    seed: int = 1,
    **options: Option,
) -> Run:
    """Replays a workload under one policy, as `loadloom simulate` does.

    Args:
        workload: A file in any workload format, a list of dicts or a frame with the columns of a task table, or a
            `Recipe`.
        cluster: The machines, in the same forms. By default those that the workload describes, or else 4 of 8 cores.
        policy: A spec such as `"sjf:backfill=easy"`, a function from a task and the machines to a machine, or a
            `Policy` or its class. By default that of the command line.
        seed: Seeds recipes, policies, failures and the noise on estimates.
        **options: The replay's flags, with `_` for `-`: `load=1.2`, `right_size=True`, `mtbf="30d"`.
    """
    request = Request(workload, cluster, options)
    return simulated(request, request.set_up(seed), policy)


def compare(
    workload: Input,
    cluster: Input | None = None,
    policies: AnyPolicy | Iterable[AnyPolicy] | None = None,
    *,
    objective: str | None = None,
    seed: int = 1,
    **options: Option,
) -> Comparison:
    """Replays a workload under many policies and ranks them, as `loadloom compare` does.

    Args:
        policies: Specs, and policies of your own. If no built-in policy is named, every one that applies takes part.
        objective: The metric to rank by. By default the mean bounded slowdown where tasks arrive over time, and
            otherwise the makespan.

    The other arguments are those of `simulate`.
    """
    import json

    policies = listed(policies)
    request, (specs, mine) = Request(workload, cluster, options), split(policies)
    setup = request.set_up(seed)
    ranking = request.ask(setup.compare, specs, objective)
    for policy in renamed(mine, (result["policy"] for result in json.loads(ranking.json())["results"])):
        ranking = ranking.including(setup.simulate_own(policy))
    for searching in policies:
        if objective and isinstance(searching, Searching) and setup.objective(objective) not in searching._aims():
            warn(
                f"`{name_of(searching)}` searches for another objective than `{objective}`; give the Optimiser that one too"
            )
    return Comparison(ranking)


def run(
    tasks: Table | Iterable[str],
    cluster: Table | None = None,
    policy: AnyPolicy | None = None,
    *,
    seed: int = 1,
    cores: int | None = None,
    retries: int = 0,
    right_size: bool = False,
    state: PathLike | None = None,
    again: bool = False,
    each: Mapping[str, str | Iterable[object]] | None = None,
    only: str | Iterable[str] = (),
    fail_fast: bool = False,
    preemption: str = "none",
    columns: Columns | None = None,
) -> Run:
    """Runs real commands on this machine, as `loadloom run` does. The same call again resumes.

    A task that fails is no error: it gets a warning, and is in the result. Ctrl-C ends the tasks, and then raises
    `KeyboardInterrupt`.

    Args:
        tasks: A file, a list of dicts or a frame with a `command` for each task, or a list of commands.
        cluster: Splits this machine into these.
        policy: As for `simulate`.
        cores: How many cores this machine is taken to have.
        retries: How often a task that fails is tried again.
        right_size: Lowers requests to what like tasks have used.
        state: The folder for the journal, the history and the tasks' output. By default `.loadloom`.
        again: Starts a new run of all tasks. With `only`, runs just those again.
        each: The values of each placeholder `{name}` in the tasks: a list, or text as for `--each`.
        only: The ids, kinds or patterns of the tasks to run, with all that they wait for.
        fail_fast: Stops the run, and raises an error, as soon as a task has failed for good.
        preemption: With `"suspend"`, the policy may stop a task for a while, to run another.
        columns: Your names for our columns, as in `{"command": "Script"}`.
    """
    from ._command import PROGRAM

    table: Any = tasks
    if is_list(tasks) and not is_frame(tasks):
        table = [{"command": task} if isinstance(task, str) else task for task in table]
    options = dict(
        policy=policy if policy is None or isinstance(policy, str) else own(policy),
        seed=checked_seed(seed),
        cores=None if cores is None else whole("cores", cores, 1, 2**16 - 1),
        retries=whole("retries", retries or 0, 0, 100),
        right_size=switch("right_size", right_size),
        state=state and os.path.expanduser(state),
        again=switch("again", again),
        each=[
            (name, given if isinstance(given, str) else list(map(str, given))) for name, given in dict(each or {}).items()
        ],
        only=[only] if isinstance(only, str) else list(only),
        fail_fast=switch("fail_fast", fail_fast),
        preemption=preemption,
    )
    request = Request(table, cluster, {"columns": columns})
    return Run(request.ask(_native.run, request.workload, request.cluster, options, PROGRAM))
