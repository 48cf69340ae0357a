#!/usr/bin/env python3
"""Print every policy on every set-up, and what each part of loom is worth, as Markdown tables. It takes about ten minutes.

The first four tables are for slowdown, makespan, response and energy. Each figure is the policy's divided by that of loom
with the fitting objective, so loom loses where a figure is below 1. Such a figure is bold, or in brackets if the policy's
longest wait is more than twice that of `easy`.

- The columns are five public logs, the public workflows, and the set-ups of setups.py over three seeds. A figure is the
  geometric mean over the seeds or the workflows.
- No policy preempts. `stream` goes by the response of whole workflows, and energy is measured with `--power-off-after 0s`.
- `pinned`, `nsga2`, and the policies for VMs, renting and sites are left out.

The last table leaves out one part of loom at a time, on a set-up where that part is meant to matter. It shows how many
times as high the figure is without the part.
"""

import json
import subprocess
import sys
from math import fsum

from grounds import ALL_LOGS, LOGS, POWER_OFF, WORKFLOWS, Ground, Run, logs, ratio, seeded
from harness import LOADLOOM, Unavailable, build

SEEDS = 3
BACKGROUND = seeded("background", "mean_response", SEEDS)
STREAM = seeded("stream", "mean_job_response", SEEDS)
MIXED = seeded("mixed", "mean_wait", SEEDS)
UNEQUAL = seeded("unequal", "energy_joules", SEEDS, *POWER_OFF)

TABLES = {
    "Mean bounded slowdown": [logs(name, file) for name, file in LOGS.items()],
    "Makespan": [WORKFLOWS, *(seeded(name, "makespan", SEEDS) for name in ("hybrid", "layers", "hierarchy"))],
    "Response": [BACKGROUND, seeded("sustained", "mean_response", SEEDS), STREAM, seeded("mixed", "mean_response", SEEDS)],
    "Energy": [
        seeded("energy", "energy_joules", SEEDS, *POWER_OFF),
        UNEQUAL,
        seeded("overask", "energy_joules", SEEDS, *POWER_OFF),
    ],
}

# Each part, where it is meant to matter.
PARTS = [
    ("order", ALL_LOGS, ALL_LOGS.metric),
    ("learning", ALL_LOGS, ALL_LOGS.metric),
    ("rank", STREAM, STREAM.metric),
    ("guard", ALL_LOGS, "max_wait"),
    ("backfill", ALL_LOGS, ALL_LOGS.metric),
    ("slowdown", BACKGROUND, BACKGROUND.metric),
    ("packing", MIXED, MIXED.metric),
    ("power", UNEQUAL, UNEQUAL.metric),
    ("power-off", seeded("unequal", "energy_joules", SEEDS), UNEQUAL.metric),
    ("plan", WORKFLOWS, WORKFLOWS.metric),
    ("search", WORKFLOWS, WORKFLOWS.metric),
    ("patience", STREAM, STREAM.metric),
]


def rivals() -> list[str]:
    """All policies but loom, `pinned`, `nsga2`, which has no one objective, and those for VMs, renting and sites."""
    listed = json.loads(subprocess.run([LOADLOOM, "policies", "--json"], capture_output=True, check=True).stdout)
    return [
        policy["name"]
        for policy in listed["policies"]
        if policy["name"] not in ("loom", "pinned", "consolidate", "icpcp", "dpds", "shift", "nsga2")
    ]


def starves(runs: list[Run], easy: list[Run]) -> bool:
    """Whether the longest wait is more than twice that of `easy`."""
    return fsum(run["max_wait"] for run in runs) > 2 * fsum(run["max_wait"] for run in easy)


def column(ground: Ground, policies: list[str]) -> list[str]:
    print(ground.name, file=sys.stderr, flush=True)
    played = ground.play([ground.loom, *policies])
    own, cells = played[ground.loom], []
    for policy in policies:
        figure = round(ratio(played[policy], own, ground.metric), 2)
        text = f"{figure:.2f}" if figure < 10 else f"{figure:.0f}"
        cells.append(text if figure >= 1 else f"({text})" if starves(played[policy], played["easy"]) else f"**{text}**")
    return cells


def print_table(header: list[str], rows: list[list[str]]) -> None:
    lines = ["| " + " | ".join(row) + " |" for row in [header, *rows]]
    print(lines[0], "|" + "---|" * len(header), *lines[1:], "", sep="\n")


def main() -> None:
    build()
    policies = rivals()
    for title, grounds in TABLES.items():
        header = [ground.name for ground in grounds]
        columns = [column(ground, policies) for ground in grounds]
        print_table([title, *header], [[f"`{policy}`", *cells] for policy, *cells in zip(policies, *columns, strict=True)])
    rows = []
    for part, ground, metric in PARTS:
        whole, without = ground.play([ground.loom, ground.loom_without(part)]).values()
        rows.append([f"`{part}`", ground.name, f"`{metric}`", f"{ratio(without, whole, metric):.2f}"])
    print_table(["Without", "On", "Figure", "Times as high"], rows)


if __name__ == "__main__":
    try:
        main()
    except Unavailable as lack:
        sys.exit(str(lack))
