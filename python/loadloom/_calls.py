"""`simulate`, `compare` and `run`."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar, Unpack

from . import _native
from ._errors import InputError
from ._inputs import Input, PathLike, Table, at_row, given, is_frame, is_list
from ._options import Columns, Options, as_keywords, check_names, checked_seed, flags
from ._policy import AnyPolicy, own, renamed, split
from ._results import Comparison, Run

T = TypeVar("T")


class Request:
    """Input and options on their way to the engine, whose complaints come back in the caller's terms."""

    def __init__(self, workload: Input, cluster: Input | None, options: Mapping[str, object]) -> None:
        self.workload = given(workload, "workload")
        self.cluster = None if cluster is None else given(cluster, "cluster")
        self.flags = flags(options)

    def ask(self, call: Callable[..., T], *arguments: object) -> T:
        try:
            return call(*arguments)
        except InputError as error:
            message = as_keywords(str(error), [*Options.__annotations__, "cluster", "cores", "state", "again"])
            for what, content in (("workload", self.workload), ("cluster", self.cluster)):
                message = at_row(message, f"<{what}>", what, content) if isinstance(content, bytes) else message
            error.args = (message,)
            raise

    def set_up(self, seed: int) -> _native.Setup:
        return self.ask(_native.Setup, self.workload, self.cluster, checked_seed(seed), self.flags)


def replay(workload: Input, cluster: Input | None, options: Mapping[str, object]) -> Request:
    check_names(options, Options.__annotations__)
    return Request(workload, cluster, options)


def simulate(
    workload: Input,
    cluster: Input | None = None,
    policy: AnyPolicy | None = None,
    *,
    seed: int = 1,
    **options: Unpack[Options],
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
    request = replay(workload, cluster, options)
    if policy is None or isinstance(policy, str):
        return Run(request.ask(request.set_up(seed).simulate, policy))
    mine = own(policy)
    return Run(request.set_up(seed).simulate_own(mine))


def compare(
    workload: Input,
    cluster: Input | None = None,
    policies: AnyPolicy | Iterable[AnyPolicy] | None = None,
    *,
    objective: str | None = None,
    seed: int = 1,
    **options: Unpack[Options],
) -> Comparison:
    """Replays a workload under many policies and ranks them, as `loadloom compare` does.

    Args:
        policies: Specs, and policies of your own. If no built-in policy is named, every one that applies takes part.
        objective: The metric to rank by. By default the mean bounded slowdown where tasks arrive over time, and
            otherwise the makespan.

    The other arguments are those of `simulate`.
    """
    import json

    request, (specs, mine) = replay(workload, cluster, options), split(policies)
    setup = request.set_up(seed)
    ranking = request.ask(setup.compare, specs, objective)
    for policy in renamed(mine, (result["policy"] for result in json.loads(ranking.json())["results"])):
        ranking = ranking.including(setup.simulate_own(policy))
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
        again: Starts a new run of all tasks.
        columns: Your names for our columns, as in `{"command": "Script"}`.
    """
    from ._command import PROGRAM

    table: Any = tasks
    if is_list(tasks) and not is_frame(tasks):
        table = [{"command": task} if isinstance(task, str) else task for task in table]
    spec, mine = (policy, None) if policy is None or isinstance(policy, str) else (None, own(policy))
    options = dict(policy=spec, seed=checked_seed(seed), cores=cores, retries=retries, right_size=right_size, again=again)
    request = Request(table, cluster, {**options, "columns": columns, "state": state and os.path.expanduser(state)})
    return Run(request.ask(_native.run, request.workload, request.cluster, mine, request.flags, PROGRAM))
