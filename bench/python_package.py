"""The Python package: a built-in policy against the command, and policies in Python against SimGrid."""

import statistics
import subprocess
import sys
from pathlib import Path

from engine import MILLION, simgrid_peer
from harness import ROOT, WORK, Command, Results, Unavailable, race, set_up, simulate

SCRIPT = """\
import json, sys, time
import loadloom

def pinned(task, machines):
    return task.pinned

def least_loaded(task, machines):
    return machines.load("cores").argmin()

folder, policy = sys.argv[1:]
began = time.perf_counter()
metrics = loadloom.simulate(f"{folder}/tasks.csv", f"{folder}/machines.csv", globals().get(policy, policy)).metrics
print(json.dumps({**metrics, "seconds": time.perf_counter() - began}))
"""


def installed() -> Path:
    """The interpreter of a virtual environment with a release build of the package."""
    venv = WORK / "loadloom-venv"
    try:
        subprocess.run([sys.executable, "-m", "venv", venv], check=True)
        subprocess.run(
            [venv / "bin" / "pip", "install", "--quiet", "--disable-pip-version-check", ROOT / "python"], check=True
        )
    except (OSError, subprocess.CalledProcessError) as error:
        raise Unavailable("make `pip install ./python` work in a virtual environment") from error
    return venv / "bin" / "python"


def python(results: Results) -> None:
    """All but the first figure are of whole processes, in which Python's start and its imports count."""
    interpreter = installed()

    def call(folder: Path, policy: str) -> Command:
        return [interpreter, "-c", SCRIPT, folder, policy]

    folder = set_up("space", MILLION)
    rounds = [race(call(folder, "fcfs"), simulate(folder, "fcfs"), rounds=1) for _ in range(9)]
    alone, whole, theirs = (
        statistics.median(times)
        for times in zip(*((ours.json["seconds"], ours.seconds, other.seconds) for ours, other in rounds))
    )
    detail = f"{alone:.3f} s / {theirs:.3f} s; {whole:.3f} s with Python's start"
    results.at_most("fcfs, 1,000,000 tasks: the call over the command", alone / theirs, 1.1, detail)

    folder = set_up("space", 10 * MILLION)
    ours, command = race(call(folder, "fcfs"), simulate(folder, "fcfs"), rounds=3)
    results.ratio_at_most("fcfs, 10,000,000 tasks: all of Python over the command", ours, command, 1.1)
    results.at_most("metrics that differ", sum(ours.json[key] != value for key, value in command.json.items()), 0)

    for name in ("space", "time"):
        folder = set_up(name, 100_000)
        peer, same, arrays = race(simgrid_peer(folder), call(folder, "pinned"), call(folder, "least_loaded"))
        results.ratio_at_most(f"{name}: its schedule by a Python function, over SimGrid", same, peer, 1)
        difference = abs(same.json["mean_response"] - peer.json["mean_response"])
        results.at_most(f"{name}: seconds between the mean responses", difference, 1e-6)
        results.ratio_at_most(f"{name}: least load of 1,000 by NumPy, over SimGrid", arrays, peer, 1)


BENCHMARKS = [python]
