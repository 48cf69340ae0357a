"""Plans a set-up of setups.py with SAGA's HEFT, the baseline for workflows, and prints the makespan."""

import csv
import itertools
import json
import sys
from pathlib import Path

from saga import Network, TaskGraph  # type: ignore[import-not-found]
from saga.schedulers.heft import HeftScheduler  # type: ignore[import-not-found]


def rows(path: Path) -> list[dict[str, str]]:
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def main() -> None:
    machines, tasks = (rows(Path(sys.argv[1]) / name) for name in ("machines.csv", "tasks.csv"))
    # No data moves in these set-ups, so the speed of the links does not matter.
    links = [(a["name"], b["name"], 1.0) for a, b in itertools.combinations(machines, 2)]
    network = Network.create([(machine["name"], float(machine["speed"])) for machine in machines], links)
    edges = [(parent, task["id"], 0.0) for task in tasks for parent in task["after"].split()]
    graph = TaskGraph.create([(task["id"], float(task["work"])) for task in tasks], edges)
    print(json.dumps({"makespan": HeftScheduler().schedule(network, graph).makespan}))


if __name__ == "__main__":
    main()
