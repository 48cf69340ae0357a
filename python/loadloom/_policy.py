"""Policies written in Python."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple, SupportsIndex, TypeAlias

from ._consolidate import Consolidate
from ._native import Decision, Host, Machine, Machines, Reject, Task, View


class Policy:
    """A scheduling policy with the whole view and every decision.

    At each instant at which something happens, the `on_` methods hear of it, and then `decide` is called until it
    returns `None`. Each decision is applied, and its events heard, before the next call. Override `decide`, and the
    events that you need. Results carry the attribute `name` if there is one, and otherwise the name of the class.
    """

    __module__ = "loadloom"

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        for name in vars(cls):
            if name.startswith("on_") and name not in _HOOKS:
                import difflib

                if close := difflib.get_close_matches(name, _HOOKS, n=1, cutoff=0.85):
                    raise TypeError(f"no event goes to `{cls.__name__}.{name}`; did you mean `{close[0]}`?")

    def decide(self, view: View) -> Decision | None:
        """The next thing to do at this instant, or `None` to wait for the next event."""
        raise NotImplementedError(f"`{type(self).__name__}` needs a method `decide(self, view)`")

    def on_submitted(self, task: Task, view: View) -> None:
        """The task is now known, though its parents may not have ended."""

    def on_ready(self, task: Task, view: View) -> None:
        """The task can be placed. It is ready again when it is retried or preempted, or its machine went down."""

    def on_held(self, task: Task, view: View) -> None:
        """A limit or a reservation of the cluster keeps the task from starting. It will be ready when that is over."""

    def on_queued(self, task: Task, view: View) -> None:
        """The data of an enqueued task has arrived, and the task now waits for room on its machine."""

    def on_started(self, task: Task, view: View) -> None:
        """The task has taken its place on its machines."""

    def on_running(self, task: Task, view: View) -> None:
        """A task that had to wait on its machines has begun to run. This happens only where tasks can be preempted."""

    def on_ended(self, task: Task, view: View) -> None:
        """The task has finished or failed or, if it has no `state` yet, will be ready again."""

    def on_dropped(self, task: Task, view: View) -> None:
        """The task will not be run. It may be waiting, or not have been announced yet."""

    def on_machine_down(self, machine: Machine, view: View) -> None:
        """The machine takes no tasks from now on."""

    def on_machine_up(self, machine: Machine, view: View) -> None:
        """The machine has joined or returned."""

    def on_reported(self, machine: Machine, view: View) -> None:
        """The machine has reported a new load. This happens with a `monitor_period`, or when a task's use changes."""

    def on_migrated(self, vm: Machine, view: View) -> None:
        """The VM has arrived on the host to which it was migrated."""

    def on_rented(self, machine: Machine, view: View) -> None:
        """The machine has been rented, and is up once it has booted."""

    def on_released(self, machine: Machine, view: View) -> None:
        """The machine can be rented again."""

    def on_host_empty(self, host: Host, view: View) -> None:
        """The host's last VM has left it. It stays on until it is turned off."""

    def on_woken(self, view: View) -> None:
        """A time given to `WakeAt` has come."""

    def report_findings(self) -> Mapping[str, float]:
        """Numbers that the policy has to tell at the end of a run, by name."""
        return {}


class Searching(ABC):
    """What `Optimiser` is to the calls."""

    @abstractmethod
    def _aims(self) -> list[str]:
        """The keys of its objectives."""

    @abstractmethod
    def _begin(self) -> tuple[Any, ...]:
        """The goal, and the function that solves each problem of one run."""


_HOOKS = [name for name in vars(Policy) if name.startswith("on_")]

Choose: TypeAlias = Callable[[Task, Machines], SupportsIndex | Reject]
AnyPolicy: TypeAlias = str | Policy | type[Policy] | Choose | Searching | Consolidate
_Begun: TypeAlias = Choose | dict[str, Any] | tuple[Any, ...]


class PythonPolicy(NamedTuple):
    """A policy of the user's, as the engine takes it."""

    name: str
    begin: Callable[[], _Begun]


def name_of(policy: object) -> str:
    name = getattr(policy, "name", None)
    function = getattr(policy, "func", policy)
    return name if isinstance(name, str) else getattr(function, "__name__", type(function).__name__)


def _numbers(policy: Policy) -> dict[str, float]:
    return {str(name): float(value) for name, value in policy.report_findings().items()}


def own(policy: object, *, copied: bool = False) -> PythonPolicy:
    """A class gets a new instance for each run. An object is used as it is, unless it is to be `copied`."""
    if not (callable(policy) or isinstance(policy, Policy | Searching | Consolidate)):
        raise TypeError(
            f"{policy!r} is no policy; give a name, a function of a task and the machines, a Policy or an Optimiser"
        )

    def begin() -> _Begun:
        import copy

        made: Any = policy() if isinstance(policy, type) else copy.deepcopy(policy) if copied else policy
        if isinstance(made, Searching):
            return made._begin()
        if isinstance(made, Consolidate):
            return made._parts
        if isinstance(made, Policy):
            methods = {name: getattr(made, name) for name in _HOOKS}
            heard = {name: call for name, call in methods.items() if getattr(call, "__func__", 0) is not vars(Policy)[name]}
            return {"decide": made.decide, "findings": lambda: _numbers(made), **heard}
        if not callable(made):
            raise TypeError(f"`{name_of(policy)}` is no policy; derive it from loadloom.Policy")
        choose: Choose = made
        return choose

    return PythonPolicy(name_of(policy), begin)


def listed(policies: Any) -> list[Any]:
    """One policy, several or none as a list."""
    single = isinstance(policies, str | Policy | Searching | Consolidate) or callable(policies)
    return [policies] if single else [] if policies is None else list(policies)


def split(policies: AnyPolicy | Iterable[AnyPolicy] | None, *, copied: bool = False) -> tuple[list[str], list[PythonPolicy]]:
    """The specs of the built-in policies, and the policies of the user's own."""
    every = listed(policies)
    specs = [policy for policy in every if isinstance(policy, str)]
    return specs, [own(policy, copied=copied) for policy in every if not isinstance(policy, str)]


def renamed(policies: list[PythonPolicy], taken: Iterable[str]) -> list[PythonPolicy]:
    """Numbers the names that are taken, such as that of a second lambda."""
    names, unique = set(taken), []
    for policy in policies:
        name, number = policy.name, 1
        while name in names:
            number += 1
            name = f"{policy.name} ({number})"
        names.add(name)
        unique.append(policy._replace(name=name))
    return unique
