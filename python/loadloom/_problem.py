"""`Problem` and `Optimiser`: what a search for the best assignment needs, besides the search."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

from . import _native
from ._calls import Request
from ._errors import BudgetSpent, InputError, RunError
from ._inputs import Input
from ._options import Option, whole
from ._policy import Searching, name_of
from ._results import Run, frame

if TYPE_CHECKING:
    import numpy as np
    import pandas
    from numpy.typing import ArrayLike, NDArray


def _goal(objective: str | Sequence[str], budget: int | None) -> _native.SearchGoal:
    if not isinstance(objective, Iterable):
        raise TypeError(f"{objective!r} is no objective; give a name or a list of them, and a budget as `budget=`")
    objectives = [objective] if isinstance(objective, str) else list(objective)
    return _native.SearchGoal(objectives, None if budget is None else whole("budget", budget, 1, 10**12))


class Problem:
    """The problem of giving each task a machine. An assignment has a machine's index for each task, in file order.

    Args:
        workload, cluster, seed, **options: As for `simulate`.
        objective: What `best` and `convergence` go by: `makespan`, `mean_response`, `cost`, `energy_joules` or
            `degree_of_imbalance`. Of a list they go by the first, and `front` by all.
        budget: The most evaluations.
    """

    __module__ = "loadloom"

    def __init__(
        self,
        workload: Input,
        cluster: Input | None = None,
        objective: str | Sequence[str] = "makespan",
        *,
        budget: int | None = None,
        seed: int = 1,
        **options: Option,
    ) -> None:
        import numpy as np

        goal, request = _goal(objective, budget), Request(workload, cluster, options)
        self._begin(request.ask(_native.Assignments, request.set_up(seed), goal), np.random.default_rng(seed))

    def _begin(self, inner: _native.Assignments, rng: np.random.Generator) -> None:
        self._inner = inner
        self.tasks: tuple[str, ...] = tuple(inner.tasks())
        self.machines: tuple[str, ...] = tuple(inner.machines())
        self.objectives: tuple[str, ...] = tuple(inner.objectives())
        self.rng: np.random.Generator = rng

    def evaluate(self, assignments: ArrayLike) -> dict[str, NDArray[np.float64]]:
        """The figures of a population, which has a row for each assignment: a column for each objective, by its name.

        They are those of `simulate` under `pinned`, and NaN where the input lacks the prices or the watts. All are
        infinite for an assignment under which some task does not finish, and for those past the budget. Once nothing
        is left of that, it raises `BudgetSpent`.
        """
        if self._inner.remaining() == 0:
            raise BudgetSpent(f"all {self.evaluations} evaluations of the budget are spent")
        return self._inner.evaluate(self._indexes(assignments))

    def search(self, method: str, steps: int | None = None) -> None:
        """Has a built-in search work on the problem, from chance: `genetic`, `anneal`, `swarm` or `nsga2`.

        `method` may have parameters, as in `genetic:population=100`. It spends `steps` evaluations, by default what is
        left of the budget.
        """
        if steps is None and self.remaining is None:
            raise InputError("the search has no end; give `steps`, or give the problem a `budget`")
        count = self.remaining if steps is None else whole("steps", steps, 1, 10**12)
        self._inner.search(method, count or 0, int(self.rng.integers(2**63)))

    def simulate(self, assignment: ArrayLike | None = None) -> Run:
        """The whole run of an assignment, by default the best. It does not count as an evaluation."""
        assignment = self.best if assignment is None else assignment
        if assignment is None or len(indexes := self._indexes(assignment)) != len(self.tasks):
            raise InputError("there is not one assignment to simulate; give one, or evaluate some first")
        return Run(self._inner.simulate(indexes))

    def random(self, count: int) -> NDArray[np.int64]:
        """A population in which each task has any of the machines that can hold it, by `rng`."""
        if self._inner.is_everything_allowed():
            return self.rng.integers(len(self.machines), size=(count, len(self.tasks)))
        import numpy as np

        counts = self.allowed.sum(axis=1)
        places = counts.cumsum() - counts + self.rng.integers(counts, size=(count, len(self.tasks)))
        machines: NDArray[np.int64] = np.nonzero(self.allowed)[1][places]
        return machines

    def repair(self, positions: ArrayLike) -> NDArray[np.int64]:
        """The assignments that real numbers stand for: from 0 up to 1 is machine 0, and so on, and beyond the ends the
        first and the last. A machine that cannot hold its task gives way to the next that can."""
        import numpy as np

        places = self._shaped(positions)
        if np.isnan(places).any():
            raise InputError("a position is NaN; give a number for each task")
        machines: NDArray[np.int64] = np.clip(places, 0, len(self.machines) - 1).astype(np.int64)
        return machines if self._inner.is_everything_allowed() else self._next[np.arange(len(self.tasks)), machines]

    @cached_property
    def times(self) -> NDArray[np.float64]:
        """By task and machine: the seconds that it takes there alone; infinite where the machine cannot hold it."""
        return self._inner.times().reshape(len(self.tasks), -1)

    @cached_property
    def allowed(self) -> NDArray[np.bool_]:
        """By task and machine: whether the machine can hold it."""
        return self._inner.times().reshape(len(self.tasks), -1) < float("inf")

    @property
    def evaluations(self) -> int:
        """How many assignments have been evaluated."""
        return self._inner.evaluations()

    @property
    def remaining(self) -> int | None:
        """What is left of the budget, if there is one."""
        return self._inner.remaining()

    @property
    def best(self) -> NDArray[np.int64] | None:
        """The best assignment so far."""
        import numpy as np

        best = self._inner.best()
        return None if best is None else np.array(best[0], dtype=np.int64)

    @property
    def best_value(self) -> float:
        """Its value of the objective; infinite while there is none."""
        best = self._inner.best()
        return float("inf") if best is None else best[1]

    @property
    def convergence(self) -> pandas.DataFrame:
        """A row for each improvement: the `evaluations` up to it, and the objective's value."""
        curve = self._inner.convergence()
        return frame({"evaluations": [at for at, _ in curve], self.objectives[0]: [value for _, value in curve]})

    @property
    def front(self) -> pandas.DataFrame:
        """The assignments so far that no other is as good as in all objectives: their values, and the `assignment`."""
        import numpy as np

        if len(self.objectives) == 1:
            raise InputError("a front takes several objectives; give `objective` a list")
        members = self._inner.front()
        values = {name: [point[at] for point, _ in members] for at, name in enumerate(self.objectives)}
        return frame({**values, "assignment": [np.array(machines, dtype=np.int64) for _, machines in members]})

    def __repr__(self) -> str:
        size, best = f"{len(self.tasks)} tasks on {len(self.machines)} machines", f"best {self.objectives[0]}"
        return f"<Problem of {size}: {self.evaluations} evaluations, {best} {self.best_value:g}>"

    def __reduce__(self) -> tuple[Any, ...]:
        raise TypeError("a Problem cannot be copied, since it counts its evaluations; make one in each process")

    @cached_property
    def _next(self) -> NDArray[np.int64]:
        """By task and machine: the first machine from there on, going round, that can hold the task."""
        import numpy as np

        count = len(self.machines)
        own = np.where(self.allowed, np.arange(count), count + self.allowed.argmax(axis=1, keepdims=True))
        following: NDArray[np.int64] = np.minimum.accumulate(own[:, ::-1], axis=1)[:, ::-1] % count
        return following

    def _shaped(self, values: ArrayLike) -> NDArray[Any]:
        import numpy as np

        wanted = f"give a row of {len(self.tasks)} numbers, one for each task, or a table of such rows"
        try:
            array = np.asarray(values)
        except ValueError as error:
            raise InputError(f"the rows differ in length; {wanted}") from error
        if array.ndim not in (1, 2) or array.shape[-1] != len(self.tasks) or array.dtype.kind not in "iuf":
            raise InputError(f"these are no assignments, with shape {array.shape} and type {array.dtype}; {wanted}")
        return array

    def _indexes(self, assignments: ArrayLike) -> NDArray[np.int64]:
        import numpy as np

        array = self._shaped(assignments)
        if array.dtype.kind == "f" and not ((array == np.floor(array)) & (abs(array) < 2.0**63)).all():
            raise InputError("a machine's index must be a whole number; `repair` turns positions into assignments")
        return np.ascontiguousarray(array, dtype=np.int64).ravel()


class Optimiser(Searching):
    """Makes a policy of a function that searches a `Problem`, for `simulate`, `compare`, `sweep` and `run`.

    The best assignment that the function evaluates is carried out; of a front, the compromise that `nsga2` would pick.

    Args:
        search: Takes the problem. It ends by returning, or when `evaluate` raises `BudgetSpent`. Or a built-in search
            for `Problem.search`, which then solves the same problem as yours.
        budget: The most evaluations of one search.
        objective: As for `Problem`.
        name: What results call it; by default the search's name.
    """

    __module__ = "loadloom"

    def __init__(
        self,
        search: Callable[[Problem], object] | str,
        budget: int,
        objective: str | Sequence[str] = "makespan",
        *,
        name: str | None = None,
    ) -> None:
        if not (callable(search) or isinstance(search, str)):
            raise TypeError(f"{search!r} is no search; give a function that takes a Problem, or the name of a built-in one")
        self.search, self.budget, self.objective = search, whole("budget", budget, 1, 10**12), objective
        self.name: str = name or (search if isinstance(search, str) else name_of(search))
        goal = _goal(objective, budget)
        if isinstance(search, str):
            goal.check_search(search)

    def _aims(self) -> list[str]:
        return _goal(self.objective, self.budget).objectives()

    def _begin(self) -> tuple[_native.SearchGoal, Callable[[_native.Assignments, int], None]]:
        import numpy as np

        rng: np.random.Generator | None = None

        def solve(inner: _native.Assignments, seed: int) -> None:
            nonlocal rng
            rng = rng or np.random.default_rng(seed)
            problem = object.__new__(Problem)
            problem._begin(inner, rng)
            try:
                if isinstance(self.search, str):
                    problem.search(self.search)
                else:
                    self.search(problem)
            except BudgetSpent:
                pass
            if inner.best() is None:
                cure = "have it pass what `problem.random` or `problem.repair` gives to `problem.evaluate`"
                raise RunError(f"`{self.name}` evaluated no assignment that runs every task; {cure}")

        return _goal(self.objective, self.budget), solve
