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
from ._errors import BudgetSpent, Error, InputError, LoadloomWarning, RunError
from ._inputs import Recipe
from ._native import (
    Decision,
    Enqueue,
    Machine,
    Machines,
    Move,
    Placement,
    PowerOff,
    PowerOn,
    Preempt,
    Prefetch,
    Reject,
    Resume,
    SetSharing,
    Start,
    Task,
    View,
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
    "Decision",
    "Enqueue",
    "Error",
    "InputError",
    "LoadloomWarning",
    "Machine",
    "Machines",
    "Move",
    "Optimiser",
    "Placement",
    "Policy",
    "PowerOff",
    "PowerOn",
    "Preempt",
    "Prefetch",
    "Problem",
    "Recipe",
    "Reject",
    "Resume",
    "Run",
    "RunError",
    "SetSharing",
    "Start",
    "Sweep",
    "Task",
    "View",
    "WakeAt",
    "compare",
    "hypervolume",
    "pareto_front",
    "run",
    "simulate",
    "sweep",
]
