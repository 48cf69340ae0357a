"""The hierarchy's evaluation of patterns, what rewiring gains, and annealing on the ETC instances."""

import json
import statistics
from pathlib import Path
from random import Random

from harness import LOADLOOM, WORK, Command, Measure, Results, race, set_up, simulate, trace


def seconds_per_evaluation(long: Measure, short: Measure) -> float:
    """Two runs that differ only in the length of the search, so that reading and simulating cancel."""
    more = long.json["findings"]["evaluations"] - short.json["findings"]["evaluations"]
    return float((long.seconds - short.seconds) / more)


def patterns(results: Results) -> None:
    folder = set_up("hierarchy", 5170)
    # The mean response needs each task's end, so that objective walks the tasks. Annealing uses one core.
    climb = "hierarchy:search=sa,candidate=neighbour,cooling=1e-9"
    budgets = [("makespan", 1_000_000), ("makespan", 1), ("response", 10_000), ("response", 1)]
    runs = race(*(simulate(folder, f"{climb},objective={objective},steps={steps}") for objective, steps in budgets))
    summed, walked = seconds_per_evaluation(*runs[:2]), seconds_per_evaluation(*runs[2:])
    detail = f"{walked * 1e6:.1f} us / {summed * 1e6:.2f} us"
    results.at_least("a pattern: times as fast by sums as by walking the tasks", walked / summed, 25, detail)
    (paper,) = race([LOADLOOM, "reproduce", "hierarchy", "--out", WORK / "hierarchy-results"], rounds=1)
    results.at_most("reproduce hierarchy: seconds", paper.seconds, 60)


def two_jobs(seed: int) -> Path:
    """2,000 small tasks and, 30 s later, 150 large ones, on the servers of the set-up `hierarchy`."""
    folder, rng = set_up("hierarchy", 1, seed), Random(seed)
    rows = [f"0,{rng.randint(20, 60)}" for _ in range(2000)] + [f"30,{rng.randint(200, 1000)}" for _ in range(150)]
    (folder / "tasks.csv").write_text("\n".join(["submit,work", *rows]))
    return folder


def rewiring(results: Results) -> None:
    policies = ("hierarchy", "hierarchy:rewire=false")
    pairs = [race(*(simulate(two_jobs(seed), policy) for policy in policies), rounds=1) for seed in range(1, 21)]
    rewired, kept = (statistics.mean(run.json["makespan"] for run in runs) for runs in zip(*pairs, strict=True))
    wins = sum(new.json["makespan"] < old.json["makespan"] for new, old in pairs)
    detail = f"{rewired:.1f} s / {kept:.1f} s; lower on {wins} of 20 seeds"
    results.at_most("two jobs: makespan with rewiring over that without", rewired / kept, 0.99, detail)


def on_matrix(path: Path, policy: str) -> Command:
    return [LOADLOOM, "simulate", path, "--policy", policy, "--json"]


def etc(results: Results) -> None:
    gaps = []
    for name, entry in json.loads(trace("facts.json").read_text()).items():
        if best := entry.get("facts", {}).get("published_makespan"):
            policies = ("anneal", "min-min", "genetic", "genetic:start=random", "swarm", "swarm:start=random")
            runs = race(*(on_matrix(trace(name), policy) for policy in policies), rounds=1)
            above = [100 * (run.json["makespan"] / best - 1) for run in runs]
            others = ", ".join(f"{policy} {gap:.1f}" for policy, gap in zip(policies[1:], above[1:], strict=True))
            gaps.append(above[0])
            results.at_most(f"anneal on {name}: % above the best", above[0], 1.5, f"{runs[0].seconds:.1f} s; {others}")
    results.at_most("anneal: mean % above the published best", statistics.mean(gaps), 0.5)


BENCHMARKS = [patterns, rewiring, etc]
