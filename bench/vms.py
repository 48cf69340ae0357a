"""The speed of consolidation: a PlanetLab day against a million tasks, and as VMs and hosts grow."""

import tarfile
from pathlib import Path

from harness import LOADLOOM, ROOT, WORK, Command, Results, Unavailable, race, set_up, simulate

DAY = ROOT.parent / "shared" / "planetlab" / "20110303.tar.gz"
CURVES = {
    1860: "86,89.4,92.6,96,99.5,102,106,108,112,114,117",
    2660: "93.7,97,101,105,110,116,121,125,129,133,135",
}


def enlarged(times: int) -> tuple[Path, Path]:
    """The day with so many copies of each VM, each begun at another sample; and as many times the hosts."""
    day, hosts = WORK / f"day-{times}", WORK / f"hosts-{times}.csv"
    day.mkdir(exist_ok=True)
    with tarfile.open(DAY) as archive:
        for member in archive:
            if file := archive.extractfile(member):
                samples = file.read().split()
                for copy in range(times):
                    first = copy * len(samples) // times
                    (day / f"{Path(member.name).name}.{copy}").write_bytes(b"\n".join(samples[first:] + samples[:first]))
    header = "role,cores,memory,memory_overcommit,sharing,bandwidth,speed," + ",".join(
        f"watts_{n}" for n in range(0, 101, 10)
    )
    pair = "".join(f"host,2,4096,unlimited,time,125,{speed},{curve}\n" for speed, curve in CURVES.items())
    hosts.write_text(f"{header}\n{pair * 400 * times}")
    return day, hosts


def consolidation(results: Results) -> None:
    if not DAY.exists():
        raise Unavailable(f"put the PlanetLab day at ../shared/planetlab/{DAY.name}")
    command: Command = [LOADLOOM, "simulate", "--policy", "consolidate:detect=lr,select=mmt", "--json"]
    day, tasks = race([*command, DAY], simulate(set_up("space", 1_000_000), "pinned"))
    results.ratio_at_most("a day under lr and mmt over 1,000,000 pinned tasks", day, tasks, 2)
    many, few = race(*([*command, vms, "--cluster", hosts] for vms, hosts in map(enlarged, (10, 1))))
    results.ratio_at_most("ten times the VMs and hosts", many, few, 15)


BENCHMARKS = [consolidation]
