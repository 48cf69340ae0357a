"""`Problem.evaluate` against the makespan alone in NumPy."""

import json
import subprocess

from harness import Results
from python_package import installed

SCRIPT = """\
import json, statistics, timeit
import loadloom, numpy as np

rng = np.random.default_rng(1)
work, speed = rng.uniform(1000, 20_000, 1000), rng.uniform(500, 2000, 50)
machines = [dict(cores=1, speed=s, idle_watts=50, peak_watts=s / 10, price_per_hour=s / 1e4) for s in speed]
problem, seconds = loadloom.Problem([dict(work=w) for w in work], machines), {}
for size in (30, 100, 1000, 10_000):
    population = problem.random(size)
    weights, offsets = np.tile(work, size), 50 * np.arange(size)[:, None]
    ways = [
        lambda: problem.evaluate(population)["makespan"],
        lambda: (np.bincount((population + offsets).ravel(), weights, 50 * size).reshape(size, 50) / speed).max(axis=1),
        lambda: (np.array([np.bincount(row, work, 50) for row in population]) / speed).max(axis=1),
    ]
    assert all(np.allclose(way(), ways[0](), rtol=1e-9, atol=0) for way in ways)
    calls = max(1, 5000 // size)
    rounds = [[timeit.timeit(way, number=calls) / calls for way in ways] for _ in range(21)]
    seconds[size] = [statistics.median(times) for times in zip(*rounds)]
print(json.dumps(seconds))
"""


def problem(results: Results) -> None:
    """NumPy counts with the quicker of two ways: one `bincount` of the whole population, or one for each row."""
    output = subprocess.run([installed(), "-c", SCRIPT], check=True, stdout=subprocess.PIPE).stdout
    for size, (ours, *theirs) in json.loads(output).items():
        detail = f"{int(size) / ours:,.0f} evaluations a second"
        results.at_least(f"a population of {size}: times as fast as NumPy", min(theirs) / ours, 3, detail)


BENCHMARKS = [problem]
