#!/usr/bin/env python3
"""How near a replay comes to real Slurm, and to public logs. Run with the path of a binary, it is the short form for CI."""

import json
import os
import shutil
import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import combinations
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from harness import LOADLOOM, WORK, Results, race, trace
from twin_clusters import CONFIGURATIONS, Cluster, Configuration, Job, clusters, need_slurm, workload

REPEATS = 3


def ask(*command: str | Path) -> Any:
    return json.loads(subprocess.run([*command, "--json"], check=True, capture_output=True).stdout)


def standing(results: Results, program: Path, cluster: Cluster, folder: Path) -> None:
    """Compares with sprio and sshare, halfway between two of Slurm's calculations."""
    booted = next(line for line in cluster.run("scontrol", "show", "config").splitlines() if "BOOT_TIME" in line)
    time.sleep(max(0, int(booted.split()[-1]) + 150 - time.time()))
    cluster.run(program, "collect", "-o", folder, "--since", "1h")
    priorities = dict(row.split() for row in cluster.run("sprio", "-h", "-o", "%i %Y").splitlines())
    shares = dict(row.split("|") for row in cluster.run("sshare", "-anP", "-o", "User,FairShare").split())
    # Without Slurm's own figures of use, all must come from the jobs.
    (folder / "shares.csv").unlink()
    ours = ask(program, "inspect", folder)
    gaps = [abs(job["priority"] - int(priorities[job["id"]])) for job in ours["queue"] if job["id"] in priorities]
    results.at_most("priorities: greatest difference from sprio", max(gaps), 0, f"{len(gaps)} pending jobs")
    apart = [abs(round(share["fair_share"], 6) - float(shares[share["user"]])) for share in ours["shares"]]
    results.at_most("fair shares: greatest difference from sshare", max(apart), 0, f"{len(apart)} users")


def play(results: Results, program: Path, chosen: list[Configuration], jobs: list[Job], out: Path) -> dict[str, float]:
    """The real mean wait under each configuration, whose dump is left in `out` under its name."""
    out.mkdir(parents=True)
    with clusters(chosen) as running, ThreadPoolExecutor(len(running) + 1) as pool:
        begins = time.time() + 3
        work = [pool.submit(cluster.play, jobs, begins) for cluster in running]
        fair = [cluster for cluster in running if cluster.configuration.name == "fair share"]
        work += [pool.submit(standing, results, program, cluster, out / "midway") for cluster in fair]
        for done in work:
            done.result()
        for cluster in running:
            cluster.run(program, "collect", "-o", out / cluster.configuration.name, "--since", "1h")
        return {cluster.configuration.name: cluster.mean_wait() for cluster in running}


def predicted(program: Path, dumps: Path, name: str) -> float:
    """The mean wait of another configuration's jobs under this one."""
    other = "QOS cap" if name == "plain" else "plain"
    answer = ask(program, "simulate", dumps / other, "--cluster", dumps / name, "--policy", "slurm")
    return float(answer["mean_wait"])


def judge(results: Results, program: Path, repeats: dict[Path, dict[str, float]], tolerance: float) -> None:
    real = {name: [waits[name] for waits in repeats.values()] for name in next(iter(repeats.values()))}
    ours = {name: statistics.mean(predicted(program, dumps, name) for dumps in repeats) for name in real}
    for name, waits in real.items():
        mean = statistics.mean(waits)
        detail = f"{ours[name]:.1f} s for {', '.join(f'{wait:.1f}' for wait in waits)}"
        goal = round(max(tolerance, (max(waits) - min(waits)) / mean), 3)
        results.at_most(f"{name}: error of the predicted mean wait", abs(ours[name] / mean - 1), goal, detail)
    # Two really differ if no repeat of one comes within the tolerance of any of the other.
    pairs = [sorted(pair, key=lambda name: real[name][0]) for pair in combinations(real, 2)]
    pairs = [pair for pair in pairs if max(real[pair[0]]) * (1 + tolerance) < min(real[pair[1]])]
    wrong = sum(ours[less] >= ours[more] for less, more in pairs)
    results.at_most("pairs that really differ and are ranked wrongly", wrong, 0, f"of {len(pairs)}")


def find_cap(results: Results, program: Path, dumps: Path, users: int) -> None:
    with TemporaryDirectory() as bare:
        # Only the jobs and the nodes, so that nothing says that there was a cap.
        for file in ["collected.txt", "cluster.txt", "jobs.csv"]:
            shutil.copy(dumps / "QOS cap" / file, bare)
        caps = ask(program, "simulate", bare, "--policy", "slurm", "--calibrate")["fidelity"]["calibration"]["user_caps"]
    results.at_least(
        "users whose cap of one job calibration finds", len({cap["user"] for cap in caps if cap["jobs"] == 1}), users
    )


def twin(results: Results) -> None:
    need_slurm()
    shutil.rmtree(WORK / "twin", ignore_errors=True)
    jobs = workload(jobs=60, longest=24, seed=int(os.environ.get("SEED", 1)))
    folders = [WORK / "twin" / str(repeat) for repeat in range(REPEATS)]
    judge(results, LOADLOOM, {out: play(results, LOADLOOM, CONFIGURATIONS, jobs, out) for out in folders}, 0.1)
    find_cap(results, LOADLOOM, folders[0], users=4)


def calibration(results: Results) -> None:
    logs: dict[str, list[str | Path]] = {
        "KTH": [trace("swf/KTH-SP2-1996-2.1-cln.swf.gz"), "-p", "easy"],
        "CTC": [trace("swf/CTC-SP2-1996-3.1-cln.swf.gz"), "-p", "easy"],
        "Sandia": [trace("swf/Sandia-Ross-2001-1.1-cln.swf.gz"), "-p", "easy"],
        "buffalo-micro": [trace("sacct/buffalo-micro.psv"), "-p", "slurm", "-c", trace("slurm-nodes/buffalo-micro.conf")],
    }
    for name, arguments in logs.items():
        fidelity = ask(LOADLOOM, "simulate", *arguments, "--calibrate")["fidelity"]
        for what, groups, goal in [("mean wait", [fidelity["all"]], 1.3), ("worst quartile by size", fidelity["sizes"], 2)]:
            ratios = [waits["replayed"] / waits["logged"] for waits in groups]
            factor, detail = max(max(ratios), 1 / min(ratios)), ", ".join(f"{ratio:.2f}" for ratio in ratios)
            results.at_most(f"{name}, calibrated: factor from the log's {what}", factor, goal, detail)


def slurm_policy(results: Results) -> None:
    log = trace("swf/RICC-2010-2.swf.gz")
    replay: list[str | Path] = [LOADLOOM, "simulate", log, "--json", "-p"]
    slurm, easy = race([*replay, "slurm"], [*replay, "easy"], rounds=3)
    results.ratio_at_most("RICC: time of slurm over that of easy", slurm, easy, 10)


def short_form(program: Path) -> int:
    """One run of a third of the jobs, at half their length. Whole seconds then weigh more, so more is tolerated."""
    results = Results()
    with TemporaryDirectory() as top:
        out = Path(top, "dumps")
        real = play(results, program, CONFIGURATIONS[:3], workload(jobs=20, longest=12, seed=1), out)
        judge(results, program, {out: real}, 0.25)
        # Among so few jobs, not every user meets the cap.
        find_cap(results, program, out, users=1)
    return results.missed


BENCHMARKS = [twin, calibration, slurm_policy]

if __name__ == "__main__":
    sys.exit(short_form(Path(sys.argv[1])))
