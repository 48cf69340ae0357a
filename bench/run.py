#!/usr/bin/env python3
"""Measure whole processes of a release build, and compare each ratio with its goal. Exits 1 on a miss."""

import argparse
import sys

import decisions
import engine
import gpus
import growth
import kube
import live
import loom
import problem
import python_package
import readers
import renting
import search
import slurm
import studies
import twin
import vms
import workflows
from harness import Results, Unavailable, build

MODULES = [
    decisions,
    engine,
    gpus,
    growth,
    kube,
    live,
    loom,
    problem,
    python_package,
    readers,
    renting,
    search,
    slurm,
    studies,
    twin,
    vms,
    workflows,
]


def main() -> int:
    benchmarks = {benchmark.__name__: benchmark for module in MODULES for benchmark in module.BENCHMARKS}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"some of {', '.join(benchmarks)}; all by default")
    names = parser.parse_args().names or list(benchmarks)
    if unknown := [name for name in names if name not in benchmarks]:
        parser.error(f"no benchmark {unknown[0]}; choose from {', '.join(benchmarks)}")
    build()
    results = Results()
    for name in names:
        try:
            benchmarks[name](results)
        except Unavailable as lack:
            print(f"skip {name}: {lack}", flush=True)
    return 1 if results.missed else 0


if __name__ == "__main__":
    sys.exit(main())
