"""The speed of the workflow policies: against SAGA, and as workflows grow."""

import subprocess
import sys
from pathlib import Path

from harness import HERE, LOADLOOM, WORK, Results, Unavailable, race, set_up, simulate


def saga_python() -> Path:
    """An interpreter that has SAGA, installed on first use."""
    folder = WORK / "saga"
    try:
        if not (folder / "installed").exists():
            subprocess.run([sys.executable, "-m", "venv", folder], check=True)
            subprocess.run([folder / "bin" / "pip", "install", "--quiet", "anrg-saga==2.0.2"], check=True)
            (folder / "installed").touch()
    except subprocess.CalledProcessError as error:
        raise Unavailable("it needs Python's venv, and anrg-saga from pip") from error
    return folder / "bin" / "python"


def saga(results: Results) -> None:
    folder = set_up("layers", 1000, seed=3)
    (theirs,) = race([saga_python(), HERE / "saga_peer.py", folder], rounds=1)
    (ours,) = race(simulate(folder, "heft"))
    results.speedup_at_least("heft, 1,000 tasks: times as fast as SAGA", theirs, ours, 1000)
    results.at_most("heft: seconds between the makespans", abs(ours.json["makespan"] - theirs.json["makespan"]), 1e-6)


def workflows(results: Results) -> None:
    many, few = race(*(simulate(set_up("layers", count), "heft") for count in (100_000, 10_000)), rounds=9)
    results.ratio_at_most("heft: 100,000 tasks over 10,000", many, few, 15)
    for name in ("layers", "hybrid"):
        (hybrid,) = race(simulate(set_up(name, 100_000), "hybrid"), rounds=1)
        results.at_most(
            f"hybrid on {name}, 100,000 tasks: peak memory, MB", hybrid.megabytes, 1000, f"{hybrid.seconds:.2f} s"
        )
    chain = WORK / "chain.csv"
    subprocess.run([LOADLOOM, "generate", "tasks", "--count=1000000", "--dag=chain", "--output", chain], check=True)
    for policy in ("fcfs", "heft", "peft", "hybrid"):
        (run,) = race([LOADLOOM, "simulate", chain, "--policy", policy, "--json"], rounds=1)
        finished = run.json["tasks"]["finished"]
        results.at_least(f"{policy}: tasks finished of a chain", finished, 1_000_000, f"{run.seconds:.2f} s")


BENCHMARKS = [saga, workflows]
