"""The set-ups on which policies are judged, each with its figure, and runs of policies on them."""

import json
import statistics
import subprocess
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness import LOADLOOM, ROOT, TRACES, Unavailable, set_up, trace
from setups import SET_UPS

Arguments = list[str | Path]
Run = dict[str, Any]

LOGS = {
    "CTC": "CTC-SP2-1996-3.1-cln",
    "KTH": "KTH-SP2-1996-2.1-cln",
    "LANL": "LANL-CM5-1994-4.1-cln",
    "RICC": "RICC-2010-2",
    "Sandia": "Sandia-Ross-2001-1.1-cln",
}
LOOMS = {"makespan": "loom:objective=makespan", "energy_joules": "loom:objective=energy"}
MODES = {
    "checkpoint": ["--preemption", "checkpoint", "--resume-cost", "60s"],
    "suspend": ["--preemption", "suspend"],
    "requeue": ["--preemption", "requeue"],
}
POWER_OFF = ("--power-off-after", "0s")


@dataclass
class Ground:
    """One or more inputs, and the figure that counts on them."""

    name: str
    metric: str
    cases: Callable[[], list[Arguments]]

    @property
    def loom(self) -> str:
        return LOOMS.get(self.metric, "loom")

    def loom_without(self, part: str) -> str:
        return f"{self.loom}{',' if ':' in self.loom else ':'}without={part}"

    def play(self, policies: Sequence[str], *options: str) -> dict[str, list[Run]]:
        """Each policy's run of each case. A run that fails, or finishes fewer tasks than another, is an error."""
        runs: dict[str, list[Run]] = {policy: [] for policy in policies}
        for case in self.cases():
            command = [LOADLOOM, "compare", *case, *options, *(f"--policy={policy}" for policy in policies), "--json"]
            done = subprocess.run(command, capture_output=True, text=True)
            results = json.loads(done.stdout)["results"] if done.returncode == 0 else []
            complete = {result["policy"]: result for result in results if not result["dropped_work"]}
            if missing := [policy for policy in policies if policy not in complete]:
                raise SystemExit(f"{', '.join(missing)} did not complete {case[0]}:\n{done.stderr}")
            for policy in policies:
                runs[policy].append(complete[policy])
        return runs


def ratios(over: list[Run], under: list[Run], metric: str) -> list[float]:
    return [a[metric] / b[metric] for a, b in zip(over, under, strict=True)]


def ratio(over: list[Run], under: list[Run], metric: str) -> float:
    """The geometric mean over the cases."""
    return statistics.geometric_mean(ratios(over, under, metric))


def logs(name: str, *files: str) -> Ground:
    return Ground(name, "mean_bounded_slowdown", lambda: [[trace(f"swf/{file}.swf.gz")] for file in files])


def seeded(name: str, metric: str, seeds: int, *options: str) -> Ground:
    def case(seed: int) -> Arguments:
        folder = set_up(name, SET_UPS[name][1], seed)
        return [folder / "tasks.csv", "--cluster", folder / "machines.csv", *options]

    return Ground(name, metric, lambda: [case(seed) for seed in range(1, seeds + 1)])


def workflow_cases() -> list[Arguments]:
    if not (files := sorted([*TRACES.glob("wfformat/*"), *TRACES.glob("dax/*")])):
        raise Unavailable("put the public workflows in ../shared/traces/wfformat and ../shared/traces/dax")
    return [[file, "--cluster", ROOT / "crates/loadloom/tests/cases/workflow-cluster.csv"] for file in files]


ALL_LOGS = logs("logs", *LOGS.values())
WORKFLOWS = Ground("workflows", "makespan", workflow_cases)
