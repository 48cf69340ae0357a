"""How a sweep scales with cores."""

import os

from harness import LOADLOOM, ROOT, WORK, Results, Unavailable, race


def sweep(results: Results) -> None:
    if (os.cpu_count() or 1) < 2:
        raise Unavailable("use a machine with two cores")
    command = [str(LOADLOOM), "sweep", str(ROOT / "examples/studies/load.toml"), "--out", str(WORK / "sweep")]
    one, two = race([*command, "--threads", "1"], [*command, "--threads", "2"], rounds=9)
    results.speedup_at_least("sweep: times as fast on two cores as on one", one, two, 1.7)


BENCHMARKS = [sweep]
