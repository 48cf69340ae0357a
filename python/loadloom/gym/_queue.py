"""The environment in which an agent picks the job that starts next."""

from __future__ import annotations

from typing import Any, Literal

import numpy as np
from gymnasium.utils import EzPickle

from .. import _native
from .._calls import Request, simulated
from .._errors import InputError, warn
from .._inputs import Input
from .._options import OPTIONS, Option, check_names, switch, whole
from .._policy import AnyPolicy
from .._results import Run
from ._episodes import Episodes, Observation, Reward, box

JOB_FEATURES: tuple[str, ...] = tuple(_native.JOB_FEATURES)
"""The columns of `observation["jobs"]`, which has a row for each place in the window."""

CLUSTER_FEATURES: tuple[str, ...] = tuple(_native.CLUSTER_FEATURES)
"""What `observation["cluster"]` holds, in order."""

_SAMPLE = 20
"""How many slices are tried, to see whether they offer a choice."""


def _period(name: str, split: float, count: int) -> range:
    """Its jobs, by their places in the order of submission."""
    if not 0 < split < 1:
        raise InputError(f"`split` cannot be {split}; give the share of the jobs for training, between 0 and 1")
    border = round(split * count)
    periods = {"train": range(border), "test": range(border, count), "all": range(count)}
    if name not in periods:
        raise InputError(f"there is no period `{name}`; write 'train', 'test' or 'all'")
    if len(periods[name]) < 2:
        raise InputError(f"the period `{name}` has fewer than two of the {count} jobs; change `split`, or take 'all'")
    return periods[name]


class QueueEnv(Episodes, EzPickle):
    """An episode is a random slice of a log, on an empty cluster. The action is a place in the window of the queue.

    The job there starts next, on the fastest machines, and as soon as it fits. `action_masks()` and
    `info["action_mask"]` say which places have a job. The last step's `info["run"]` is the `Run`.

    `info["first"]` is the place of the slice's first job in the log, by submission. `reset(options={"first": n})` sets it.

    Args:
        workload, cluster, **options: As for `simulate`. A `Recipe` is drawn once, and then stands for the log.
        reward, failure_cost, render_mode: As for `SchedulingEnv`.
        window: How many of the oldest waiting jobs the agent sees.
        jobs: The length of a slice, or `None` for the whole period.
        backfill: Whether jobs may pass a picked one that does not fit, if they do not delay it.
        period: Where slices lie: in the earlier jobs, in the later ones, or anywhere.
        split: The share of the jobs that are the earlier ones.
    """

    __module__ = "loadloom.gym"

    def __init__(
        self,
        workload: Input,
        cluster: Input | None = None,
        reward: Reward = "mean_bounded_slowdown",
        *,
        window: int = 32,
        jobs: int | None = 256,
        backfill: bool = False,
        period: Literal["train", "test", "all"] = "train",
        split: float = 0.8,
        failure_cost: float | None = None,
        render_mode: None = None,
        **options: Option,
    ) -> None:
        own = dict(window=window, jobs=jobs, backfill=backfill, period=period, split=split, failure_cost=failure_cost)
        EzPickle.__init__(self, workload, cluster, reward, **own, **options)
        check_names(options, [*own, *OPTIONS])
        self._queue = (whole("window", window, 2, 100_000), switch("backfill", backfill))
        self._request = Request(workload, cluster, options)
        self._log = self._request.set_up(1)
        self._slice: _native.Replay | None = None
        span = _period(period, split, self._log.task_count)
        self._jobs = len(span) if jobs is None else min(len(span), whole("jobs", jobs, 2, 10**9))
        self._firsts = range(span.start, span.stop - self._jobs + 1)
        parts = dict(jobs=box(JOB_FEATURES, self._queue[0]), cluster=box(CLUSTER_FEATURES))
        super().__init__(self._request, self._log, reward, failure_cost, self._queue[0], **parts)
        if not self._offers_a_choice(_native.Episode(self._log.part(span.start, len(span)), None, self._queue)):
            raise InputError(
                "the agent has nothing to decide: no two jobs ever wait together; raise `load`, or use `SchedulingEnv`, "
                "in which it picks each task's machine"
            )
        sample = [self._log.part(first, self._jobs) for first in self._firsts[:: -(-len(self._firsts) // _SAMPLE)]]
        choosing = sum(self._offers_a_choice(_native.Episode(part, None, self._queue)) for part in sample)
        if choosing < len(sample) / 4:
            warn(
                f"the agent has a choice in only {choosing} of {len(sample)} slices that were tried; raise `load` or `jobs`"
            )

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Observation, dict[str, Any]]:
        """Begins an episode."""
        seed, options = self._seed(seed), options or {}
        check_names(options, ["first"])
        drawn = self._firsts[np.random.default_rng(seed).integers(len(self._firsts))]
        first = whole("first", options.get("first", drawn), self._firsts[0], self._firsts[-1])
        self._slice = self._log.with_seed(seed).part(first, self._jobs)
        return self._begin(_native.Episode(self._slice, self._metric, self._queue), seed=seed, first=first)

    def simulate(self, policy: AnyPolicy) -> Run:
        """The run of another policy on the slice of the last `reset`."""
        if self._slice is None:
            raise InputError("there is no slice yet; call reset()")
        return simulated(self._request, self._slice, policy)

    def _pose(self, question: _native._QueueQuestion) -> tuple[Observation, dict[str, Any]]:
        features, cluster, names, now = question
        jobs = np.zeros((len(self._mask), len(JOB_FEATURES)), dtype=np.float32)
        jobs[: len(names)] = features.reshape(len(names), -1)
        self._mask = np.arange(len(self._mask)) < len(names)
        return {"jobs": jobs, "cluster": cluster}, {"jobs": names, "time": now}
