"""The environment in which an agent picks each task's machine."""

from __future__ import annotations

import warnings
from typing import Any

from gymnasium.utils import EzPickle

from .. import _native
from .._calls import Request
from .._errors import InputError, LoadloomWarning
from .._inputs import Input, Recipe
from .._options import Option
from ._episodes import Episodes, Observation, Reward, box

TASK_FEATURES: tuple[str, ...] = tuple(_native.TASK_FEATURES)
"""What `observation["task"]` holds, in order."""

MACHINE_FEATURES: tuple[str, ...] = tuple(_native.MACHINE_FEATURES)
"""The columns of `observation["machines"]`, which has a row for each machine."""


class SchedulingEnv(Episodes, EzPickle):
    """An episode is one run. Each step shows a ready task and the machines, and the action is the index of a machine.

    The task waits there, or shares it. `action_masks()` and `info["action_mask"]` say which machines can hold the
    task. Another action counts as the next machine that can, and sets `info["masked"]`. The last step's
    `info["run"]` is the `Run`.

    `reset(seed=n)` gives the tasks, machines and failures that `simulate(..., seed=n)` has. Without a seed, the next
    one is drawn from the last; `info["seed"]` tells it.

    Args:
        workload, cluster, **options: As for `simulate`. A `Recipe` is drawn anew for each episode.
        reward: A metric, as for `objective`. An episode's rewards add up to minus its value, or to its value if more
            is better. The mean response, mean wait, mean bounded slowdown and makespan are paid as they accrue, and
            others at the end. Or a function from the `Run` to the reward at the end.
        failure_cost: What each task that fails takes from the last reward. A metric counts only finished tasks, so
            without this an agent can gain by getting tasks killed, and an episode in which one fails gives a warning.
        render_mode: There is none. Training libraries pass `None`.
    """

    __module__ = "loadloom.gym"

    def __init__(
        self,
        workload: Input,
        cluster: Input | None = None,
        reward: Reward = "mean_response",
        *,
        failure_cost: float | None = None,
        render_mode: None = None,
        **options: Option,
    ) -> None:
        EzPickle.__init__(self, workload, cluster, reward, failure_cost=failure_cost, **options)
        self._request = Request(workload, cluster, options)
        self._drawn = isinstance(workload, Recipe) or isinstance(cluster, Recipe)
        self._setup = self._request.set_up(1)
        count = self._setup.machine_count
        parts = dict(task=box(TASK_FEATURES), machines=box(MACHINE_FEATURES, count))
        super().__init__(self._request, self._setup, reward, failure_cost, count, **parts)
        if count == 1 or not self._offers_a_choice(_native.Episode(self._setup, None)):
            raise InputError(
                "the agent has nothing to decide: no task has two machines to choose from; give a cluster of several, "
                "or use `QueueEnv`, in which it picks the job that starts next"
            )

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Observation, dict[str, Any]]:
        """Begins an episode."""
        seed = self._seed(seed)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", LoadloomWarning)  # They were given when the environment was made.
            setup = self._request.set_up(seed) if self._drawn else self._setup.with_seed(seed)
        if setup.machine_count != len(self._mask):
            raise InputError("the number of machines differs from seed to seed; give the cluster a fixed `count`")
        return self._begin(_native.Episode(setup, self._metric), seed=seed)

    def _pose(self, question: _native._Question) -> tuple[Observation, dict[str, Any]]:
        task, machines, self._mask, name, now = question
        return {"task": task, "machines": machines.reshape(len(self._mask), -1)}, {"task": name, "time": now}
