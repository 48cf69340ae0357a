"""A Gymnasium environment in which an agent picks each task's machine. It needs `pip install gymnasium`."""

from __future__ import annotations

import operator
import warnings
from collections.abc import Callable
from typing import Any, SupportsIndex, TypeAlias, cast

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._calls import Request
from ._errors import InputError, LoadloomWarning, warn
from ._inputs import Input, Recipe
from ._options import Option
from ._results import Run

try:
    import gymnasium
    from gymnasium import spaces
    from gymnasium.utils import EzPickle
except ModuleNotFoundError as error:
    error.add_note("loadloom.gym needs Gymnasium: pip install gymnasium")
    raise

__all__ = ["MACHINE_FEATURES", "TASK_FEATURES", "SchedulingEnv"]

TASK_FEATURES: tuple[str, ...] = tuple(_native.TASK_FEATURES)
"""What `observation["task"]` holds, in order."""

MACHINE_FEATURES: tuple[str, ...] = tuple(_native.MACHINE_FEATURES)
"""The columns of `observation["machines"]`, which has a row for each machine."""

_Observation: TypeAlias = dict[str, NDArray[np.float32]]
_LARGEST = float(np.finfo(np.float32).max)


class SchedulingEnv(gymnasium.Env[_Observation, SupportsIndex], EzPickle):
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
    """

    def __init__(
        self,
        workload: Input,
        cluster: Input | None = None,
        reward: str | Callable[[Run], float] = "mean_response",
        *,
        failure_cost: float | None = None,
        **options: Option,
    ) -> None:
        EzPickle.__init__(self, workload, cluster, reward, failure_cost=failure_cost, **options)
        self._failure_cost = failure_cost
        self._request = Request(workload, cluster, options)
        self._drawn = isinstance(workload, Recipe) or isinstance(cluster, Recipe)
        self._setup = self._request.set_up(1)
        self._metric = self._request.ask(self._setup.objective, reward) if isinstance(reward, str) else None
        self._reward = reward
        self._episode: _native.Episode | None = None
        self._paid = 0.0
        count = self._setup.machine_count
        self._mask = np.ones(count, dtype=np.bool_)
        self.action_space = spaces.Discrete(count)
        signed = [-_LARGEST if name in ("priority", "time_to_deadline") else 0 for name in TASK_FEATURES]
        parts: dict[str, spaces.Space[Any]] = dict(
            task=spaces.Box(np.array(signed, dtype=np.float32), _LARGEST),
            machines=spaces.Box(0, _LARGEST, (count, len(MACHINE_FEATURES))),
        )
        self.observation_space = cast("spaces.Space[_Observation]", spaces.Dict(parts))

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[_Observation, dict[str, Any]]:
        """Begins an episode."""
        super().reset(seed=seed)
        self.close()
        seed = int(self.np_random.integers(2**63)) if seed is None else seed
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", LoadloomWarning)  # They were given when the environment was made.
            setup = self._request.set_up(seed) if self._drawn else self._setup.with_seed(seed)
        if setup.machine_count != len(self._mask):
            raise InputError("the number of machines differs from seed to seed; give the cluster a fixed `count`")
        episode = _native.Episode(setup, self._metric)
        _, question = episode.step(None)
        if isinstance(question, _native.RunResult):
            raise InputError("the agent has nothing to decide: no task fits on one machine; use larger machines")
        self._episode, self._paid = episode, 0.0
        observation, info = self._pose(question)
        return observation, {**info, "seed": seed}

    def step(self, action: SupportsIndex) -> tuple[_Observation, float, bool, bool, dict[str, Any]]:
        """Sends the task to a machine, and runs on until the next task is ready or all have ended."""
        if self._episode is None:
            raise gymnasium.error.ResetNeeded("there is no episode under way; call reset()")
        asked = operator.index(action)
        if not 0 <= asked < len(self._mask):
            raise IndexError(f"there is no machine {asked}: the actions are 0 to {len(self._mask) - 1}")
        machine = asked if self._mask[asked] else (asked + int(np.roll(self._mask, -asked).argmax())) % len(self._mask)
        # An episode that is interrupted in a step cannot go on.
        episode, self._episode = self._episode, None
        cost, question = episode.step(machine)
        reward, self._paid = self._paid - cost, cost
        if not isinstance(question, _native.RunResult):
            self._episode = episode
            observation, info = self._pose(question)
            return observation, reward, False, False, {**info, "masked": machine != asked}
        run, count = Run(question), len(self._mask)
        self._mask = np.ones(count, dtype=np.bool_)
        observation = {
            "task": np.zeros(len(TASK_FEATURES), dtype=np.float32),
            "machines": np.zeros((count, len(MACHINE_FEATURES)), dtype=np.float32),
        }
        info = {"action_mask": self._mask.astype(np.int8), "masked": machine != asked, "run": run}
        reward = reward if isinstance(self._reward, str) else float(self._reward(run))
        return observation, reward - self._charge(run), True, False, info

    def action_masks(self) -> NDArray[np.bool_]:
        """Which machines can hold the task."""
        return self._mask.copy()

    def close(self) -> None:
        """Ends the episode."""
        self._episode = None

    def _charge(self, run: Run) -> float:
        failed: int = run.metrics["tasks"]["failed"]
        if failed and self._failure_cost is None and isinstance(self._reward, str):
            warn("tasks failed, which the reward does not count against the agent; set `failure_cost`")
        return failed * (self._failure_cost or 0.0)

    def _pose(self, question: _native._Question) -> tuple[_Observation, dict[str, Any]]:
        task, machines, self._mask, name, now = question
        observation = {"task": task, "machines": machines.reshape(len(self._mask), -1)}
        return observation, {"action_mask": self._mask.astype(np.int8), "task": name, "time": now}


gymnasium.register("loadloom/Scheduling-v0", entry_point="loadloom.gym:SchedulingEnv")
