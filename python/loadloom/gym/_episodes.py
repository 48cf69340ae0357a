"""What the environments share: stepping an episode, its rewards and its masks."""

from __future__ import annotations

import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, SupportsIndex, TypeAlias, cast

import gymnasium
import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from .. import _native
from .._calls import Request
from .._errors import InputError, warn
from .._results import Run

Observation: TypeAlias = dict[str, NDArray[np.float32]]
Reward: TypeAlias = str | Callable[[Run], float]
_LARGEST = np.finfo(np.float32).max


def box(features: Sequence[str], *rows: int) -> spaces.Box:
    least = [-_LARGEST if name in ("priority", "time_to_deadline") else 0 for name in features]
    return spaces.Box(np.tile(np.array(least, dtype=np.float32), (*rows, 1)), _LARGEST)


class Episodes(gymnasium.Env[Observation, SupportsIndex], ABC):
    """An environment whose episode is a run, and whose actions are the indexes of a mask."""

    def __init__(
        self,
        request: Request,
        setup: _native.Replay,
        reward: Reward,
        failure_cost: float | None,
        actions: int,
        **parts: spaces.Box,
    ) -> None:
        self._metric = request.ask(setup.objective, reward) if isinstance(reward, str) else None
        self._reward, self._failure_cost, self._parts = reward, failure_cost, parts
        self._episode: _native.Episode | None = None
        self._paid = 0.0
        self._mask = np.ones(actions, dtype=np.bool_)
        self.action_space = spaces.Discrete(actions)
        self.observation_space = cast("spaces.Space[Observation]", spaces.Dict(dict(parts)))

    @abstractmethod
    def _pose(self, question: Any) -> tuple[Observation, dict[str, Any]]:
        """Sets the mask for a question of the engine, and gives its observation and its info."""

    def _seed(self, seed: int | None) -> int:
        super().reset(seed=seed)
        self.close()
        return int(self.np_random.integers(2**63)) if seed is None else seed

    def _offers_a_choice(self, episode: _native.Episode) -> bool:
        """Where there is one action at every step, the episode that this plays is the only one."""
        action = None
        while not isinstance(question := episode.step(action)[1], _native.RunResult):
            self._pose(question)
            if self._mask.sum() > 1:
                return True
            action = int(self._mask.argmax())
        return False

    def _begin(self, episode: _native.Episode, **more: int) -> tuple[Observation, dict[str, Any]]:
        _, question = episode.step(None)
        if isinstance(question, _native.RunResult):
            raise InputError("the agent has nothing to decide: no task of this episode fits; use larger machines")
        self._episode, self._paid = episode, 0.0
        observation, info = self._pose(question)
        return observation, {"action_mask": self._mask.astype(np.int8), **info, **more}

    def step(self, action: SupportsIndex) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        """Takes the action, and runs on until the agent is needed again or all tasks have ended."""
        if self._episode is None:
            raise gymnasium.error.ResetNeeded("there is no episode under way; call reset()")
        asked, count = operator.index(action), len(self._mask)
        if not 0 <= asked < count:
            raise IndexError(f"there is no action {asked}: the actions are 0 to {count - 1}")
        taken = asked if self._mask[asked] else (asked + int(np.roll(self._mask, -asked).argmax())) % count
        # An episode that is interrupted in a step cannot go on.
        episode, self._episode = self._episode, None
        cost, question = episode.step(taken)
        reward, self._paid = self._paid - cost, cost
        if isinstance(question, _native.RunResult):
            run, self._mask = Run(question), np.ones(count, dtype=np.bool_)
            observation = {name: np.zeros(part.shape, dtype=np.float32) for name, part in self._parts.items()}
            reward = (reward if isinstance(self._reward, str) else float(self._reward(run))) - self._charge(run)
            info: dict[str, Any] = {"run": run}
        else:
            self._episode = episode
            observation, info = self._pose(question)
        info["action_mask"], info["masked"] = self._mask.astype(np.int8), taken != asked
        return observation, reward, self._episode is None, False, info

    def action_masks(self) -> NDArray[np.bool_]:
        """Which actions can be taken. Another counts as the next that can, going round."""
        return self._mask.copy()

    def close(self) -> None:
        """Ends the episode."""
        self._episode = None

    def _charge(self, run: Run) -> float:
        failed: int = run.metrics["tasks"]["failed"]
        if failed and self._failure_cost is None and isinstance(self._reward, str):
            warn("tasks failed, which the reward does not count against the agent; set `failure_cost`")
        return failed * (self._failure_cost or 0.0)
