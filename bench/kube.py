"""Binding pods on a real API server, against kube-scheduler with its rate limit raised."""

import json
import re
import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from control_plane import (
    HOSTNAME,
    NODES,
    PODS,
    PREFIX,
    ZONE,
    ControlPlane,
    Object,
    control_plane,
    labelled,
    node,
    pod,
    scheduler,
)
from harness import ROOT, TARGET, Results, Unavailable

ROUNDS = 3


def build() -> Path:
    """In a folder of its own, so that the other benchmarks keep the default build."""
    folder = TARGET / "kubernetes"
    command: list[str | Path] = ["cargo", "build", "--release", "--locked", "-p", "loadloom", "--features", "kubernetes"]
    subprocess.run([*command, "--target-dir", folder], cwd=ROOT, check=True)
    return folder / "release" / "loadloom"


def peak_megabytes(pid: int) -> float:
    found = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(found[1]) * 1024 / 1e6 if found else float("nan")


def bindings(plane: ControlPlane, version: str, count: int) -> list[float]:
    """When each pod is first seen bound. The server may end a watch at any time, which is then resumed."""
    seen: dict[str, float] = {}
    deadline = time.perf_counter() + 300
    while time.perf_counter() < deadline:
        with plane.open("GET", f"{PODS}?watch=true&timeoutSeconds=30&resourceVersion={version}") as changes:
            for line in changes:
                changed = json.loads(line)["object"]
                version = changed["metadata"]["resourceVersion"]
                if changed["spec"].get("nodeName"):
                    seen.setdefault(changed["metadata"]["name"], time.perf_counter())
                if len(seen) == count:
                    return list(seen.values())
    sys.exit(f"pods: only {len(seen)} were bound")


def contest(plane: ControlPlane, program: Path | None, pending: list[Object]) -> tuple[float, float]:
    """The pods a second and the peak MB of a fresh scheduler, alone, that finds all pods pending; ours if a `program`.

    Loadloom decides on all pods before it binds one, so its time counts from its launch. kube-scheduler's counts only
    from its first binding. Both also write an event for each pod, which is not waited for.
    """
    name = "loadloom" if program else "default-scheduler"
    plane.create(PODS, (each | {"spec": each["spec"] | {"schedulerName": name}} for each in pending))
    with ThreadPoolExecutor(1) as pool:
        times = pool.submit(
            bindings, plane, plane.call("GET", f"{PODS}?limit=1")["metadata"]["resourceVersion"], len(pending)
        )
        if program:
            began = time.perf_counter()
            with scheduler(plane, program) as ours:
                seconds, megabytes = times.result()[-1] - began, peak_megabytes(ours.process.pid)
        else:
            plane.script("up")
            seconds = times.result()[-1] - times.result()[0]
            megabytes = peak_megabytes(int((plane.folder / "scheduler.pid").read_text()))
            plane.script("retire")
    plane.delete(PODS)
    return len(pending) / seconds, megabytes


def plain(at: int) -> Object:
    return pod(f"p{at}", f"{100 + at % 3 * 100}m", "256Mi")


def spread(at: int) -> Object:
    """One of ten services, which must be even over zones and would like to be over nodes."""
    app, made = f"app{at % 10}", plain(at)
    made["spec"]["topologySpreadConstraints"] = [
        {"maxSkew": 1, "topologyKey": key, "whenUnsatisfiable": when, "labelSelector": {"matchLabels": {"app": app}}}
        for key, when in [(ZONE, "DoNotSchedule"), (HOSTNAME, "ScheduleAnyway")]
    ]
    return labelled(made, app=app)


def measure(results: Results, program: Path, what: str, nodes: int, pending: list[Object]) -> None:
    with control_plane() as plane:
        plane.script("retire")
        plane.create(
            NODES,
            (labelled(node(f"n{at}", "16", "64Gi"), **{HOSTNAME: f"n{at}", ZONE: f"z{at % 3}"}) for at in range(nodes)),
        )
        rounds = [contest(plane, program, pending) + contest(plane, None, pending) for _ in range(ROUNDS)]
    rate, size, their_rate, their_size = map(statistics.median, zip(*rounds, strict=True))
    detail = f"{rate:.0f} / {their_rate:.0f} pods a second"
    results.at_least(f"{what}: binding rate over kube-scheduler's", rate / their_rate, 1.5, detail)
    results.at_most(f"{what}: peak memory over kube-scheduler's", size / their_size, 1, f"{size:.0f} / {their_size:.0f} MB")


def pods(results: Results) -> None:
    if not (PREFIX / "bin/kube-apiserver").exists():
        raise Unavailable("run .ci/kube-cluster.sh install")
    program = build()
    measure(results, program, "1,000 pods", 100, [plain(at) for at in range(1000)])
    measure(results, program, "5,000 pods with spread", 1000, [spread(at) for at in range(5000)])


BENCHMARKS = [pods]
