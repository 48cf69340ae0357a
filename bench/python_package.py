"""The Python package: a built-in policy against the command, and policies in Python against SimGrid."""

import subprocess
import sys
from pathlib import Path

from engine import MILLION, simgrid_peer
from harness import ROOT, WORK, Command, Results, Unavailable, race, set_up, simulate

SCRIPT = """\
import json, sys
import loadloom

def pinned(task, machines):
    return task.pinned

def least_loaded(task, machines):
    return machines.load("cores").argmin()

folder, policy = sys.argv[1:]
print(json.dumps(loadloom.simulate(f"{folder}/tasks.csv", f"{folder}/machines.csv", globals().get(policy, policy)).metrics))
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
    """Whole processes, so Python's start and its imports count."""
    interpreter = installed()

    def call(folder: Path, policy: str) -> Command:
        return [interpreter, "-c", SCRIPT, folder, policy]

    folder = set_up("space", MILLION)
    ours, command = race(call(folder, "fcfs"), simulate(folder, "fcfs"), rounds=11)
    results.ratio_at_most("fcfs on 1,000,000 tasks: from Python over the command", ours, command, 1.1)
    results.at_most("metrics that differ", sum(ours.json[key] != value for key, value in command.json.items()), 0)

    for name in ("space", "time"):
        folder = set_up(name, 100_000)
        theirs, same, arrays = race(simgrid_peer(folder), call(folder, "pinned"), call(folder, "least_loaded"))
        results.ratio_at_most(f"{name}: its schedule by a Python function, over SimGrid", same, theirs, 1)
        difference = abs(same.json["mean_response"] - theirs.json["mean_response"])
        results.at_most(f"{name}: seconds between the mean responses", difference, 1e-6)
        results.ratio_at_most(f"{name}: least load of 1,000 by NumPy, over SimGrid", arrays, theirs, 1)


BENCHMARKS = [python]
