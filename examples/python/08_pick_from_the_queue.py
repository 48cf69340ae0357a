"""Trains an agent to order the queue on the earlier part of a log, and tests it on the later part.

Give it a log, such as an SWF file. Without one it generates jobs.
"""

import sys

import loadloom
import numpy as np
from loadloom.gym import JOB_FEATURES, QueueEnv
from numpy.typing import NDArray

log = sys.argv[1] if len(sys.argv) > 1 else None
jobs = log or loadloom.Recipe(count=20_000, arrival="poisson:9/h", work="lognormal:10min,1.5", cores="choice:1,2,4,8,32")
cluster = None if log else [{"cores": 64}]
train, test = QueueEnv(jobs, cluster, period="train"), QueueEnv(jobs, cluster, period="test")


def slowdown(env: QueueEnv, weights: NDArray[np.float64], seed: int) -> float:
    """That of an episode in which the job with the highest score goes next."""
    (observation, _), total, over = env.reset(seed=seed), 0.0, False
    while not over:
        scores = np.arcsinh(observation["jobs"]) @ weights
        observation, reward, over, _, _ = env.step(np.where(env.action_masks(), scores, -np.inf).argmax())
        total -= reward
    return total


# The cross-entropy method: the next candidates are drawn around the best of the last.
rng = np.random.default_rng(0)
mean, spread = np.zeros(len(JOB_FEATURES)), np.ones(len(JOB_FEATURES))
for generation in range(8):
    candidates, slices = rng.normal(mean, spread, (20, len(mean))), range(6 * generation, 6 * generation + 6)
    best = candidates[np.argsort([sum(slowdown(train, weights, s) for s in slices) for weights in candidates])[:5]]
    mean, spread = best.mean(axis=0), best.std(axis=0) + 0.1

slowdowns: dict[str, list[float]] = {"agent": [], "fcfs": [], "sjf": [], "easy": []}
for seed in range(30):
    slowdowns["agent"].append(slowdown(test, mean, seed))
    for policy in ("fcfs", "sjf", "easy"):
        slowdowns[policy].append(test.simulate(policy).metrics["mean_bounded_slowdown"])
for name, values in slowdowns.items():
    print(f"{name:6} mean bounded slowdown {np.mean(values):7.2f}")
