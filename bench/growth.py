"""How the time of a run grows with its tasks, where the queue grows with them, and that the schedules stay the same."""

import csv
import hashlib
import json
import math
import subprocess
import time
from pathlib import Path

from harness import HERE, LOADLOOM, WORK, Command, Results, race, set_up, simulate, trace

GOAL = 15
SIZES = {"users": 3000, "partitions": 3000, "sizes": 3000, "gpus": 3000, "shuffle": 10_000}
HARDEST = {
    "users": ["multifactor"],
    "partitions": ["multifactor", "easy"],
    "gpus": ["loom", "round-robin"],
    "sizes": ["kmeans"],
    "shuffle": ["loom"],
}
QUEUES = ["users", "partitions", "sizes", "gpus"]
# These leave out the reservations that cannot matter.
PLANNERS = ["slurm", "conservative"]
# The seconds below which much of a run is the start of the process, so that the next tenfold is timed too.
TOO_SHORT = 0.1
# A single run is stopped once it has taken so many times as long.
GIVEN_UP = 25
# These need pins, prices or rented machines.
UNSUITED = {"pinned", "shift", "icpcp", "dpds"}


def nodes() -> Path:
    """RICC's cores as the nodes that they were."""
    path = WORK / "ricc-nodes.csv"
    path.write_text("name,count,cores\nn,1024,8\n")
    return path


def tenfolds(results: Results, shape: str, policy: str) -> None:
    for size in (SIZES[shape], 10 * SIZES[shape]):
        many, few = race(*(simulate(set_up(shape, count), policy) for count in (10 * size, size)))
        results.ratio_at_most(f"{shape}, {policy}: {10 * size:,} over {size:,}", many, few, GOAL)
        if few.seconds >= TOO_SHORT:
            break


def seconds_of(command: Command, limit: float | None) -> float:
    """Infinite if it is stopped at the limit."""
    began = time.perf_counter()
    try:
        subprocess.run(command, check=True, capture_output=True, timeout=limit)
    except subprocess.TimeoutExpired:
        return math.inf
    return time.perf_counter() - began


def rough_tenfolds(results: Results, shape: str, policy: str) -> None:
    few = seconds_of(simulate(set_up(shape, SIZES[shape]), policy), None)
    for size in (SIZES[shape], 10 * SIZES[shape]):
        many = seconds_of(simulate(set_up(shape, 10 * size), policy), GIVEN_UP * few)
        results.at_most(f"{shape}, {policy}: {10 * size:,} over {size:,}", many / few, GOAL, f"{many:.3f} s / {few:.3f} s")
        if few >= TOO_SHORT or math.isinf(many):
            break
        few = many


def growth(results: Results) -> None:
    for shape, policies in HARDEST.items():
        for policy in policies:
            tenfolds(results, shape, policy)


def growth_of_all(results: Results) -> None:
    """Every other policy, with one run each."""
    listing = subprocess.run([LOADLOOM, "policies"], check=True, capture_output=True, text=True).stdout
    names = [line.split()[0] for line in listing.split("\n\n")[0].splitlines() if not line.startswith(" ")]
    for shape, hardest in HARDEST.items():
        for policy in names:
            if policy not in UNSUITED and policy not in hardest:
                rough_tenfolds(results, shape, policy)


def cases() -> dict[str, Command]:
    on_ricc: Command = [LOADLOOM, "simulate", trace("swf/RICC-2010-2.swf.gz"), "--policy"]
    found: dict[str, Command] = {f"RICC, {policy}": [*on_ricc, policy] for policy in ("fcfs", "easy")}
    found["RICC on nodes, easy"] = [*on_ricc, "easy", "--cluster", nodes()]
    for shape, policies in HARDEST.items():
        found |= {f"{shape}, {policy}": simulate(set_up(shape, 10 * SIZES[shape]), policy) for policy in policies}
    for shape in QUEUES:
        found |= {f"{shape}, {policy}": simulate(set_up(shape, SIZES[shape]), policy) for policy in PLANNERS}
    return found | {f"{name}, pinned": simulate(set_up(name, 1_000_000), "pinned") for name in ("space", "time")}


def digest(name: str, command: Command) -> str:
    """Of where each task ran, and when it started to a tenth of a millisecond.

    On `shuffle` rounding chooses among plans that mirror each other, so there it is only of the starts, in their order.
    """
    path = WORK / "schedule.csv"
    subprocess.run([*command, "--schedule", path], check=True, capture_output=True)
    with path.open(newline="") as file:
        starts = [(row["id"], row["machine"], f"{float(row['start'] or 'nan'):.4f}") for row in csv.DictReader(file)]
    lines = sorted(start[2] for start in starts) if name.startswith("shuffle") else map(",".join, starts)
    return hashlib.sha256("".join(line + "\n" for line in lines).encode()).hexdigest()[:16]


def schedules(results: Results) -> None:
    """`schedules.json` has those of plain searches, without the indexes. Only a change to a policy's rule may alter it."""
    expected = json.loads((HERE / "schedules.json").read_text())
    for name, command in cases().items():
        found = digest(name, command)
        results.at_most(f"{name}: schedules that differ", found != expected[name], 0, found)


BENCHMARKS = [growth, growth_of_all, schedules]
