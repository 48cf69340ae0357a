"""Rented machines: deadlines against IC-PCP, the autoscalers on real logs, and the speed of renting."""

import csv
import json
import statistics
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from harness import LOADLOOM, ROOT, WORK, Command, Results, Unavailable, race, set_up, simulate, trace

TYPES = ROOT.parent / "shared" / "cases" / "rented-types.csv"
FACTORS = (1.5, 2, 4, 8)
KTH, PODS = "swf/KTH-SP2-1996-2.1-cln.swf.gz", "alibaba-gpu-2023/openb_pod_list_default.csv"
# Each node has its name, cores, GiB and GPUs. An hour costs 0.03 a core, 0.004 a GiB and 1 a GPU.
NODES = {
    "KTH, nodes of 1 core": (KTH, [("node", 1, 4, 0)]),
    "KTH, nodes of 8": (KTH, [("node", 8, 32, 0)]),
    "KTH, nodes of 4, 16 and 64": (KTH, [(f"c{cores}", cores, 4 * cores, 0) for cores in (4, 16, 64)]),
    "pods, nodes of 8 GPUs": (PODS, [("g8", 128, 768, 8)]),
    "pods, five types": (
        PODS,
        [("c32", 32, 256, 0), ("g1", 16, 120, 1), ("g2", 64, 256, 2), ("g4", 64, 384, 4), ("g8", 128, 768, 8)],
    ),
}


def metrics(*arguments: str | Path | float) -> Any:
    command: Command = [LOADLOOM, "simulate", *map(str, arguments), "--json"]
    return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)


def rewritten(source: Path, name: str, without: str = "", **more: str) -> Path:
    """A copy of a table without one column, and with more."""
    with source.open() as file:
        rows = [{key: value for key, value in row.items() if key != without} | more for row in csv.DictReader(file)]
    with (WORK / name).open("w") as file:
        table = csv.DictWriter(file, list(rows[0]))
        table.writeheader()
        table.writerows(rows)
    return WORK / name


def deadlines(results: Results) -> None:
    if not TYPES.exists():
        raise Unavailable(f"put the machine types at ../shared/cases/{TYPES.name}")
    fixed = rewritten(TYPES, "fixed-types.csv", "rented")
    ratios: list[float] = []
    met: list[bool] = []
    noisy: list[bool] = []

    def case(workflow: Path, factor: float) -> None:
        deadline = factor * (60 + metrics(workflow, "--cluster", fixed, "--policy", "heft")["makespan"])
        common = (workflow, "--cluster", TYPES, "--deadline", deadline, "--policy")
        loom, rival = (metrics(*common, policy) for policy in ("loom:objective=cost", "icpcp"))
        met.append(loom["deadline_miss_rate"] == 0)
        if met[-1] and rival["deadline_miss_rate"] == 0:
            ratios.append(loom["cost"] / rival["cost"])
        seeds = (1, 2, 3) if factor >= 2 else ()
        wrong = [metrics(*common, "loom:objective=cost", "--estimate-error", 1.5, "--seed", seed) for seed in seeds]
        noisy.extend(run["deadline_miss_rate"] == 0 for run in wrong)
        shown = (f"{run['cost']:7.2f} at {run['makespan'] / deadline:.2f}" for run in (loom, rival, *wrong))
        print(f"     {workflow.stem:16} {factor:3}", *shown, flush=True)

    print("     Cost, and makespan over deadline: loom, icpcp, and loom with wrong estimates")
    with ThreadPoolExecutor(2) as pool:
        list(
            pool.map(
                lambda it: case(*it), [(path, factor) for path in sorted(trace("dax").glob("*.xml")) for factor in FACTORS]
            )
        )
    results.at_least("deadlines that loom meets", statistics.mean(met), 1)
    results.at_most("its cost over that of icpcp", statistics.geometric_mean(ratios), 0.8, f"{len(ratios)} cases")
    results.at_least("deadlines met with --estimate-error 1.5", statistics.mean(noisy), 0.95, f"{len(noisy)} runs")


def autoscalers(results: Results) -> None:
    for name, (log, nodes) in NODES.items():
        rows = (
            f"{it},{cores},{gib}GiB,{gpus},{0.03 * cores + 0.004 * gib + gpus},1000,true,2min\n"
            for it, cores, gib, gpus in nodes
        )
        (WORK / "nodes.csv").write_text("name,cores,memory,gpus,price_per_hour,count,rented,boot_time\n" + "".join(rows))
        common = (trace(log), "--cluster", WORK / "nodes.csv", "--autoscaler")
        runs = {rule: metrics(*common, rule) for rule in ("loom", "cluster-autoscaler", "karpenter")}
        ours, theirs = runs["loom"], runs["cluster-autoscaler"]
        shown = (
            f"{rule} {run['cost'] / run['cost_lower_bound']:.3f}, {run['mean_wait']:.0f} s" for rule, run in runs.items()
        )
        results.at_most(f"{name}: cost", ours["cost"] / theirs["cost"], 0.9, "over the work, and wait: " + "; ".join(shown))
        results.at_most(f"{name}: mean wait", ours["mean_wait"] / theirs["mean_wait"], 1)


def renting_speed(results: Results) -> None:
    folder = set_up("space", 1_000_000)
    rented = rewritten(folder / "machines.csv", "rented.csv", rented="true", price_per_hour="1", boot_time="60")
    for policy in ("pinned", "fcfs", "loom"):
        command: Command = [LOADLOOM, "simulate", folder / "tasks.csv", "--cluster", rented, "--policy", policy, "--json"]
        over, under = race(command, simulate(folder, policy), rounds=3)
        results.ratio_at_most(f"1,000,000 tasks under {policy}: rented over fixed", over, under, 3)


BENCHMARKS = [deadlines, autoscalers, renting_speed]
