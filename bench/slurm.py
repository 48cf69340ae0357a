"""Real commands on the test cluster of .ci/slurm-cluster.sh: behind a backlog, and very many short ones."""

import os
import re
import shutil
import statistics
import subprocess
import time
from pathlib import Path

from harness import LOADLOOM, ROOT, WORK, Command, Measure, Results, Unavailable

# The release in which each task is a job of its own.
FIRST_RELEASE = "761ceed"


def shell(line: str) -> str:
    return subprocess.run(line, shell=True, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


def need_cluster() -> None:
    if "LOADLOOM_TEST_SLURM" not in os.environ:
        raise Unavailable("start the test cluster, as the README says")
    os.environ["SLURM_CONF"] = os.environ["LOADLOOM_TEST_SLURM"] + "/slurm.conf"


def run(program: Path, tasks: str) -> Command:
    shutil.rmtree(WORK / "slurm-state", ignore_errors=True)
    (WORK / "slurm-tasks").write_text(tasks)
    return [program, "run", WORK / "slurm-tasks", "--on", "slurm", "--state", WORK / "slurm-state", "--json"]


def calls(kind: str) -> int:
    """How many requests of this kind Slurm's controller has had since `sdiag --reset`."""
    return sum(map(int, re.findall(rf"REQUEST_(?!STATS){kind}\s.*?count:(\d+)", shell("sdiag"))))


def wait_behind_backlog(submit: Command) -> float:
    """The seconds until the file `began` is there, while another user keeps 18 one-core jobs of 3 to 7 s pending."""
    other, began = "--uid=nobody" if os.getuid() == 0 else "", WORK / "began"
    began.unlink(missing_ok=True)

    def refill() -> None:
        if (lacking := 18 - len(shell("squeue -h -r -t PD -n backlog").splitlines())) > 0:
            shell(f"sbatch {other} -J backlog -D / -o /dev/null -a 1-{lacking} --wrap 'sleep $((3 + SLURM_JOB_ID % 5))'")

    for _ in range(3):
        refill()
        time.sleep(1)
    submitted = time.time()
    with subprocess.Popen(submit, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL):
        while not began.exists() and time.time() - submitted < 120:
            time.sleep(0.5)
            refill()
        shell("scancel -n backlog; while squeue -h | grep -q .; do sleep 0.2; done")
    return began.stat().st_mtime - submitted


def backlog(results: Results) -> None:
    need_cluster()
    command, plain, ours = f"touch '{WORK}/began'", [], []
    for _ in range(3):
        plain.append(wait_behind_backlog(["sbatch", "-c", "4", "-o", "/dev/null", "--wrap", command]))
        ours.append(wait_behind_backlog(run(LOADLOOM, f"cores,command\n4,{command}")))
    wait, baseline = statistics.median(ours), statistics.median(plain)
    results.at_most(
        "behind a backlog: seconds until a 4-core task starts", wait, 1.5 * baseline + 5, f"sbatch: {baseline:.1f} s"
    )


def first_release() -> Path:
    folder = WORK / FIRST_RELEASE
    if not (folder / "target/release/loadloom").exists():
        folder.mkdir(exist_ok=True)
        shell(f"git -C '{ROOT}' archive {FIRST_RELEASE} | tar -x -C '{folder}'")
        subprocess.run(["cargo", "build", "--release", "--locked", "--target-dir", "target"], cwd=folder, check=True)
    return folder / "target/release/loadloom"


def slurm_commands(results: Results) -> None:
    need_cluster()
    tasks, program = "".join(f"true {number}\n" for number in range(2000)), first_release()
    ours, first = Measure(), Measure()
    shell("sdiag --reset")
    ours.run(run(LOADLOOM, tasks))
    results.at_most("2,000 commands on Slurm: submissions", calls("SUBMIT_BATCH_JOB"), 100)
    results.at_most("2,000 commands on Slurm: queries a second", calls(r"\w+_INFO\w*") / ours.seconds, 1)
    first.run(run(program, tasks))
    results.speedup_at_least(f"2,000 commands on Slurm: times as fast as {FIRST_RELEASE}", first, ours, 10)


def slurm_queries(results: Results) -> None:
    need_cluster()
    unlike = "memory,command\n" + "".join(f"{10 + number},sleep {1 + number % 5}\n" for number in range(36))
    for what, tasks, goal in [("36 tasks that share no job", unlike, 1), ("9 tasks of 2 min", "sleep 120\n" * 9, 0.1)]:
        measure = Measure()
        shell("sdiag --reset")
        measure.run(run(LOADLOOM, tasks))
        results.at_most(f"{what}: queries a second", calls(r"\w+_INFO\w*") / measure.seconds, goal)


BENCHMARKS = [backlog, slurm_commands, slurm_queries]
