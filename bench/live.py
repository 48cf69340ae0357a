"""Real commands: what the controller costs, and how well a simulation from history predicts the next run."""

import os
import shutil
import sys

from harness import LOADLOOM, WORK, Command, Measure, Results, Unavailable, race


def commands(results: Results) -> None:
    if shutil.which("parallel") is None:
        raise Unavailable("install GNU parallel")
    listed, state = WORK / "commands.txt", WORK / "commands-state"
    listed.write_text("".join(f"true {number}\n" for number in range(2000)))
    # Each gives every line to `sh -c`. Only Loadloom also keeps a journal, measurements and two output files a task.
    os.environ["PARALLEL_SHELL"] = "/bin/sh"
    contenders: list[Command] = [
        [LOADLOOM, "run", listed, "--cores", "2", "--state", state, "--again", "--json"],
        ["parallel", "--jobs", "2", "--arg-file", listed],
        ["xargs", "-P2", "-n1", "--delimiter", "\n", "--arg-file", listed, "/bin/sh", "-c"],
    ]
    shutil.rmtree(state, ignore_errors=True)
    ours, parallel, xargs = race(*contenders)
    if ours.json["tasks"]["finished"] != 2000:
        sys.exit("commands: not every task finished")
    results.speedup_at_least("2,000 commands: times as fast as GNU parallel", parallel, ours, 4)
    results.speedup_at_least("2,000 commands: times as fast as xargs -P2", xargs, ours, 0.9)


def prediction(results: Results) -> None:
    """Eight layers of five tasks, of which each waits for two above it. Half count in a loop, and half sleep."""
    tasks, state = WORK / "mixed.csv", WORK / "mixed-state"
    rows = ["id,after,command"]
    for layer in range(8):
        for place in range(5):
            size = 1 + (3 * layer + 2 * place) % 5
            spin = f"i=0; while [ $i -lt {size * 800_000} ]; do i=$((i + 1)); done"
            after = f"t{layer - 1}-{place} t{layer - 1}-{(place + 2) % 5}" if layer else ""
            rows.append(f"t{layer}-{place},{after},{spin if (layer + place) % 2 else f'sleep {size}'}")
    tasks.write_text("\n".join(rows))
    shutil.rmtree(state, ignore_errors=True)
    run: Command = [LOADLOOM, "run", tasks, "--cores", "2", "--state", state, "--again", "--json"]
    first, dry, second = Measure(), Measure(), Measure()
    first.run(run)
    dry.run([*run, "--dry-run"])
    second.run(run)
    predicted, real = dry.json["makespan"], second.json["makespan"]
    detail = f"{predicted:.1f} s predicted, {real:.1f} s real"
    results.at_most("mixed DAG: error of the predicted makespan", abs(predicted / real - 1), 0.1, detail)


BENCHMARKS = [commands, prediction]
