"""How many GPUs a policy strands when Alibaba's pods are added in random order until the cluster is full."""

import csv
import random
import subprocess

from harness import LOADLOOM, WORK, Command, Results, race, trace

# Each pod is drawn from the list, until they ask for this many times the cluster's GPUs, as in Weng et al. (ATC 2023).
DEMAND = 1.3
SEEDS = [1, 2, 3]


def stranded(results: Results) -> None:
    nodes, tasks = trace("alibaba-gpu-2023/openb_node_list_all_node.csv"), WORK / "gpu-pods.csv"
    with nodes.open() as file:
        cards = sum(int(row["gpu"]) for row in csv.DictReader(file))
    for name in ["default", "multigpu50"]:
        listed = trace(f"alibaba-gpu-2023/openb_pod_list_{name}.csv")
        table = subprocess.run([LOADLOOM, "convert", listed], capture_output=True, text=True, check=True).stdout
        pods, sums = list(csv.DictReader(table.splitlines())), [0.0, 0.0]
        for seed in SEEDS:
            dice, rows, asked = random.Random(seed), ["submit,work,endless,cores,memory,gpus"], 0.0
            while asked < DEMAND * cards:
                pod = dice.choice(pods)
                rows.append(f"{len(rows)},0,true,{pod['cores']},{pod['memory']},{pod['gpus']}")
                asked += float(pod["gpus"] or 0)
            tasks.write_text("\n".join(rows))
            commands: list[Command] = [
                [LOADLOOM, "simulate", tasks, "-c", nodes, "-p", policy, "--json"] for policy in ["loom", "best-fit"]
            ]
            sums = [total + run.json["stranded_gpus"] for total, run in zip(sums, race(*commands, rounds=1), strict=True)]
        detail = f"{sums[0] / len(SEEDS):.0f} / {sums[1] / len(SEEDS):.0f} of {cards} GPUs"
        results.at_most(f"Alibaba's {name} pods: GPUs stranded by loom over best-fit", sums[0] / sums[1], 0.666, detail)


BENCHMARKS = [stranded]
