"""What the benchmarks share: the build, the inputs, timing of whole processes, and the table of results."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent
TARGET = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target")).resolve()
WORK = TARGET / "bench"
LOADLOOM = TARGET / "release" / "loadloom"
TRACES = ROOT.parent / "shared" / "traces"

Command = Sequence[str | Path]


class Unavailable(Exception):
    """Something that a benchmark needs is missing. The message says how to get it."""


@dataclass
class Measure:
    """The runs of one command."""

    times: list[float] = field(default_factory=list)
    megabytes: float = 0.0
    output: str = ""

    @property
    def seconds(self) -> float:
        return statistics.median(self.times)

    @property
    def json(self) -> Any:
        return json.loads(self.output)

    def run(self, command: Command) -> None:
        with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as err:
            began = time.perf_counter()
            process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=out, stderr=err)
            _, status, usage = os.wait4(process.pid, 0)
            self.times.append(time.perf_counter() - began)
            process.returncode = os.waitstatus_to_exitcode(status)
            out.seek(0)
            err.seek(0)
            if process.returncode != 0:
                sys.exit(f"{' '.join(map(str, command))} failed:\n{err.read()}")
            self.output = out.read()
        kilobyte = 1 if sys.platform == "darwin" else 1024
        self.megabytes = max(self.megabytes, usage.ru_maxrss * kilobyte / 1e6)


def race(*commands: Command, rounds: int = 5) -> list[Measure]:
    """Runs the commands in turn, several times over, so that a slow spell of the machine hits all alike."""
    measures = [Measure() for _ in commands]
    for _ in range(rounds):
        for measure, command in zip(measures, commands, strict=True):
            measure.run(command)
    return measures


def build() -> None:
    subprocess.run(["cargo", "build", "--release", "--locked"], cwd=ROOT, check=True)
    WORK.mkdir(parents=True, exist_ok=True)


def set_up(name: str, tasks: int, seed: int = 1) -> Path:
    """The folder of a seeded set-up, which is generated once."""
    folder = WORK / f"{name}-{tasks}-{seed}"
    if not folder.exists():
        # In a process of its own: a child's peak memory starts from its parent's size.
        partial = folder.with_name(folder.name + ".partial")
        subprocess.run([sys.executable, HERE / "setups.py", name, partial, f"--tasks={tasks}", f"--seed={seed}"], check=True)
        partial.rename(folder)
    return folder


def trace(path: str) -> Path:
    if not (TRACES / path).exists():
        raise Unavailable(f"put the public trace at ../shared/traces/{path}")
    return TRACES / path


def simulate(folder: Path, policy: str) -> Command:
    return [LOADLOOM, "simulate", folder / "tasks.csv", "--cluster", folder / "machines.csv", "--policy", policy, "--json"]


@dataclass
class Results:
    """Prints each figure beside its goal, and counts the misses."""

    missed: int = 0

    def at_least(self, what: str, value: float, goal: float, detail: str = "") -> None:
        self._add(what, value, f">= {goal:g}", value >= goal, detail)

    def at_most(self, what: str, value: float, goal: float, detail: str = "") -> None:
        self._add(what, value, f"<= {goal:g}", value <= goal, detail)

    def ratio_at_most(self, what: str, over: Measure, under: Measure, goal: float) -> None:
        self.at_most(what, over.seconds / under.seconds, goal, f"{over.seconds:.3f} s / {under.seconds:.3f} s")

    def speedup_at_least(self, what: str, slow: Measure, fast: Measure, goal: float) -> None:
        self.at_least(what, slow.seconds / fast.seconds, goal, f"{slow.seconds:.3f} s / {fast.seconds:.3f} s")

    def _add(self, what: str, value: float, goal: str, met: bool, detail: str) -> None:
        self.missed += not met
        print(f"{'ok' if met else 'MISS':5}{what:62}{value:10.4g}  {goal:9}{detail}", flush=True)
