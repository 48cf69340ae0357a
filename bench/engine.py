"""The speed of the simulator: against SimGrid, and as tasks, machines and queues grow."""

import json
import statistics
import subprocess
from functools import cache
from pathlib import Path

from growth import nodes
from harness import HERE, LOADLOOM, ROOT, WORK, Command, Results, Unavailable, race, set_up, simulate, trace

MILLION = 1_000_000
SIMGRID_OPTIONS = ["--log=root.thres:critical", "--cfg=contexts/stack-size:64", "--cfg=contexts/guard-size:0"]


@cache
def built_peer() -> Path:
    peer = WORK / "simgrid-peer"
    compiler = ["c++", "-O2", "-std=c++17", str(HERE / "simgrid-peer.cpp"), "-o", str(peer), "-lsimgrid"]
    try:
        subprocess.run(compiler, check=True, capture_output=True)
    except (OSError, subprocess.CalledProcessError) as error:
        raise Unavailable("install a C++ compiler and SimGrid: apt-get install g++ libsimgrid-dev libboost-dev") from error
    return peer


def simgrid_peer(folder: Path) -> Command:
    return [built_peer(), folder, *SIMGRID_OPTIONS]


def simgrid(results: Results) -> None:
    built_peer()
    for name in ("space", "time"):
        folder = set_up(name, MILLION)
        theirs, ours = race(simgrid_peer(folder), simulate(folder, "pinned"), rounds=3)
        results.speedup_at_least(f"{name}: times as fast as SimGrid", theirs, ours, 65)
        difference = abs(ours.json["mean_response"] - theirs.json["mean_response"])
        results.at_most(f"{name}: seconds between the mean responses", difference, 1e-6)
        results.at_most(f"{name}: peak memory, MB", ours.megabytes, 86, f"SimGrid {theirs.megabytes:.0f}")


def tasks(results: Results) -> None:
    for name in ("space", "time"):
        many, few = race(*(simulate(set_up(name, count), "pinned") for count in (10 * MILLION, MILLION)))
        results.ratio_at_most(f"{name}: 10,000,000 tasks over 1,000,000", many, few, 12)


def machines(results: Results) -> None:
    for policy in ("fcfs", "first-fit", "least-connections", "mipsm"):
        wide, usual = race(*(simulate(set_up(name, MILLION), policy) for name in ("wide", "space")))
        results.ratio_at_most(f"{policy}: 100,000 machines over 1,000", wide, usual, 3)


def queue(results: Results) -> None:
    log = trace("swf/RICC-2010-2.swf.gz")
    policies = ("easy", "fcfs", "multifactor")
    commands: list[Command] = [[LOADLOOM, "simulate", log, "--policy", policy, "--json"] for policy in policies]
    easy, fcfs, multifactor = race(*commands)
    results.ratio_at_most("RICC: easy over fcfs", easy, fcfs, 1.5)
    results.ratio_at_most("RICC: multifactor over easy", multifactor, easy, 4)


def on_nodes(results: Results) -> None:
    log, cluster = trace("swf/RICC-2010-2.swf.gz"), ["--cluster", str(nodes())]
    easy: Command = [LOADLOOM, "simulate", log, "--policy", "easy", "--json"]
    pool, spanning, compared = race(easy, [*easy, *cluster], [LOADLOOM, "compare", log, *cluster])
    results.ratio_at_most("RICC: easy on 1,024 nodes over one pool", spanning, pool, 2)
    results.ratio_at_most("RICC: compare on the nodes over easy on the pool", compared, pool, 15)


def crowding(results: Results) -> None:
    """The same tasks on one time-shared core, arriving in bursts of 100 and of 100,000 that share it."""
    machine = WORK / "one-core.csv"
    machine.write_text("cores,io,memory,sharing\n1,1000,1000,time\n")
    commands: list[Command] = []
    for size in (100_000, 100):
        path = WORK / f"bursts-{size}.csv"
        with path.open("w") as file:
            file.write("submit,work,io,memory\n")
            for i in range(MILLION):
                file.write(f"{i // size * size * 3},{1 + i * 7919 % 100_003 / 100_003:.6f},{i % 2 * 500},{i % 3 * 300}\n")
        commands.append([LOADLOOM, "simulate", path, "--cluster", machine, "--policy", "round-robin", "--json"])
    many, few = race(*commands)
    results.ratio_at_most("100,000 tasks sharing a machine over 100", many, few, 3)


def fork(results: Results) -> None:
    """Forks in the first and the last 2% of the log, paired by their number of live tasks."""
    command: Command = ["cargo", "bench", "--quiet", "--locked", "--bench", "fork", "--", trace("swf/RICC-2010-2.swf.gz")]
    pairs = json.loads(subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE).stdout)
    live, _, seconds = pairs[-1]
    detail = f"the median of {len(pairs)} pairs; {seconds * 1e3:.2f} ms with {live} live tasks"
    ratio = statistics.median(late / early for _, early, late in pairs)
    results.at_most("RICC: a fork at the end over one near the start", ratio, 2, detail)


BENCHMARKS = [simgrid, tasks, machines, queue, on_nodes, crowding, fork]
