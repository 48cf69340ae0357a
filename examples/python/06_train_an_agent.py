"""Trains a linear agent by the cross-entropy method, and tests it against built-in policies on unseen workloads."""

import loadloom
import numpy as np
from loadloom.gym import MACHINE_FEATURES, SchedulingEnv
from numpy.typing import NDArray

tasks = loadloom.Recipe(count=150, arrival="poisson:4/min", work="exponential:2min", cores="choice:1,2,4")
cluster = loadloom.Recipe(count=8, cores="choice:2,4,8", speed="uniform:0.5,2")
env = SchedulingEnv(tasks, cluster, reward="mean_response")


def episode(weights: NDArray[np.float64], seed: int) -> float:
    """The return of an agent that scores each machine, and takes the best that can hold the task."""
    (observation, _), total, over = env.reset(seed=seed), 0.0, False
    while not over:
        features = observation["machines"]
        scores = features / (features.max(axis=0) + 1e-9) @ weights
        observation, reward, over, _, _ = env.step(np.where(env.action_masks(), scores, -np.inf).argmax())
        total += reward
    return total


rng = np.random.default_rng(0)
mean, spread = np.zeros(len(MACHINE_FEATURES)), np.ones(len(MACHINE_FEATURES))
for generation in range(10):
    candidates = rng.normal(mean, spread, (24, len(mean)))
    best = candidates[np.argsort([episode(weights, generation) for weights in candidates])[-6:]]
    mean, spread = best.mean(axis=0), best.std(axis=0) + 0.1

unseen = range(1000, 1020)
responses = {"agent": -np.mean([episode(mean, seed) for seed in unseen])}
for policy in ("random", "round-robin", "earliest-finish"):
    responses[policy] = np.mean([loadloom.simulate(tasks, cluster, policy, seed=s).metrics["mean_response"] for s in unseen])
for name, seconds in responses.items():
    print(f"{name:16} mean response {seconds:6.1f} s")
