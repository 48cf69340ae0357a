"""Replay a workload under scheduling policies, your own among them, and learn which serves it best.

>>> import loadloom
>>> tasks = [{"work": 10}, {"work": 10}, {"work": 20}]
>>> machines = [{"cores": 1, "speed": 1}, {"cores": 1, "speed": 2}]
>>> loadloom.simulate(tasks, machines, "fcfs").metrics["makespan"]
15.0

The Gymnasium environments are in `loadloom.gym`.
"""

from . import _native
from ._calls import compare, run, simulate
from ._consolidate import Consolidate
from ._errors import BudgetSpent, Error, InputError, LoadloomWarning, RunError
from ._inputs import Recipe
from ._native import (
    Decision,
    Enqueue,
    Host,
    HostLoad,
    Machine,
    Machines,
    Migrate,
    Move,
    Placement,
    PowerOff,
    PowerOffHost,
    PowerOn,
    PowerOnHost,
    Preempt,
    Prefetch,
    Reject,
    Release,
    Rent,
    Resume,
    SetLevel,
    SetSharing,
    Start,
    Task,
    View,
    VmLoad,
    WakeAt,
)
from ._pareto import hypervolume, pareto_front
from ._policy import Policy
from ._problem import Optimiser, Problem
from ._results import Comparison, Run, Sweep
from ._sweep import sweep

__version__: str = _native.VERSION

__all__ = [
    "BudgetSpent",
    "Comparison",
    "Consolidate",
    "Decision",
    "Enqueue",
    "Error",
    "Host",
    "HostLoad",
    "InputError",
    "LoadloomWarning",
    "Machine",
    "Machines",
    "Migrate",
    "Move",
    "Optimiser",
    "Placement",
    "Policy",
    "PowerOff",
    "PowerOffHost",
    "PowerOn",
    "PowerOnHost",
    "Preempt",
    "Prefetch",
    "Problem",
    "Recipe",
    "Reject",
    "Release",
    "Rent",
    "Resume",
    "Run",
    "RunError",
    "SetLevel",
    "SetSharing",
    "Start",
    "Sweep",
    "Task",
    "View",
    "VmLoad",
    "WakeAt",
    "compare",
    "hypervolume",
    "pareto_front",
    "run",
    "simulate",
    "sweep",
]
