"""One seeded workload on several real Slurm clusters at once, each under another configuration."""

import os
import random
import shutil
import subprocess
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from harness import ROOT, Unavailable

SCRIPT = ROOT / ".ci" / "slurm-cluster.sh"

# Users that every Debian machine has, with their accounts.
USERS = {"daemon": "physics", "bin": "physics", "sys": "genes", "games": "biology"}

ACCOUNTS = [
    "add account physics fairshare=3",
    "add account biology fairshare=2",
    "add account genes parent=biology",
    "add qos high priority=100",
    *(f"add user {user} account={account} qos=normal,high defaultqos=normal" for user, account in USERS.items()),
]

COMMON = "AccountingStorageEnforce=associations,limits,qos\nJobAcctGatherType=jobacct_gather/none\n"
WEIGHTED = "PriorityType=priority/multifactor\nPriorityCalcPeriod=1\n"


@dataclass(frozen=True)
class Configuration:
    name: str
    conf: str = ""
    # Run before the first job. `{soon}` is half a minute after that.
    commands: Sequence[str] = ()


CONFIGURATIONS = [
    Configuration("plain"),
    Configuration("QOS cap", commands=["sacctmgr -i modify qos normal,high set MaxJobsPerUser=1"]),
    Configuration("drained node", commands=["scontrol update NodeName=n2 State=DRAIN Reason=repair"]),
    Configuration("reservation", commands=["scontrol create reservation Users=root Nodes=n3 StartTime={soon} Duration=1"]),
    Configuration(
        "fair share",
        WEIGHTED + "PriorityWeightFairshare=100000\nPriorityWeightAge=1000\nPriorityMaxAge=10\nPriorityWeightJobSize=1000\n"
        "PriorityWeightQOS=2000\nPriorityWeightAssoc=300\nPriorityWeightPartition=500\nPriorityWeightTRES=cpu=700,mem=300\n"
        "PriorityDecayHalfLife=10",
        ["sacctmgr -i modify user bin set priority=5", "sacctmgr -i modify user sys set priority=20"],
    ),
    Configuration(
        "preemption",
        WEIGHTED + "PriorityWeightQOS=1000\nPreemptType=preempt/qos\nPreemptMode=REQUEUE\n"
        "AuthInfo=socket={folder}/munge.sock,cred_expire=20",
        ["sacctmgr -i modify qos high set preempt=normal"],
    ),
    Configuration(
        "small first",
        WEIGHTED + "PriorityWeightJobSize=1000\nPriorityFavorSmall=YES\nSchedulerParameters=bf_interval=10",
    ),
]


@dataclass(frozen=True)
class Job:
    submit: float
    user: str
    options: Sequence[str]
    seconds: int


def workload(jobs: int, longest: int, seed: int) -> list[Job]:
    """About twice what the nine cores can do while the jobs arrive."""
    draw, made, submit = random.Random(seed), [], 0.0
    for _ in range(jobs):
        cores, seconds = draw.choice([1, 1, 1, 2, 2, 3, 4]), draw.randint(longest // 4, longest)
        options = [f"--cpus-per-task={cores}", f"--time={draw.choice([1, 1, 2, 5])}"]
        options += ["--qos=high"] * (draw.random() < 0.15)
        made.append(Job(submit, draw.choices(list(USERS), [4, 2, 2, 2])[0], options, seconds))
        submit += draw.uniform(0, longest / 7)
    return made


@dataclass
class Cluster:
    configuration: Configuration
    folder: Path
    port: int

    def run(self, *command: str | Path) -> str:
        env = {
            "SLURM_CONF": str(self.folder / "slurm.conf"),
            "SLURM_BASE_PORT": str(self.port),
            "SLURM_MORE_CONF": COMMON + self.configuration.conf.format(folder=self.folder),
            "SLURM_TIME_FORMAT": "%s",
            "TZ": "UTC",
        }
        done = subprocess.run(command, env=os.environ | env, stdin=subprocess.DEVNULL, capture_output=True, text=True)
        if done.returncode != 0:
            raise RuntimeError(f"{self.configuration.name}: {' '.join(map(str, command))}\n{done.stdout}{done.stderr}")
        return done.stdout

    def start(self) -> None:
        self.run(SCRIPT, "up", self.folder)
        for command in ACCOUNTS:
            self.run("sacctmgr", "-i", *command.split())

    def play(self, jobs: list[Job], begins: float) -> None:
        """Submits each job at its time, and waits until the database has the ends of all."""
        soon = time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(begins + 30))
        for command in self.configuration.commands:
            self.run(*command.format(soon=soon).split())
        for job in jobs:
            time.sleep(max(0, begins + job.submit - time.time()))
            user = ["setpriv", f"--reuid={job.user}", "--regid=65534", "--clear-groups"]
            self.run(*user, "sbatch", "--chdir=/", "--output=/dev/null", *job.options, f"--wrap=sleep {job.seconds}")
        while self.sacct("State").count("COMPLETED") < len(jobs):
            if time.time() > begins + 900:
                raise RuntimeError(f"{self.configuration.name}: the jobs have not ended")
            time.sleep(3)

    def slowdowns(self) -> list[float]:
        """The bounded slowdown of each job, in order of submit."""
        rows = sorted([int(cell) for cell in row.split("|")] for row in self.sacct("JobID,Submit,Start,ElapsedRaw").split())
        return [1 + (start - submit) / max(seconds, 10) for _, submit, start, seconds in rows]

    def sacct(self, columns: str) -> str:
        return self.run("sacct", "-aXDnP", "--starttime=now-1hour", f"--format={columns}")

    def mean_wait(self) -> float:
        """From Slurm's own records. A job that was requeued has one for each time that it waited."""
        rows = [row.split("|") for row in self.sacct("JobID,Submit,Start").split()]
        return sum(int(start) - int(submit) for _, submit, start in rows) / len({row[0] for row in rows})


def need_slurm() -> None:
    if os.getuid() != 0 or not shutil.which("slurmctld"):
        raise Unavailable("run as root, after `.ci/slurm-cluster.sh install`")


@contextmanager
def clusters(configurations: Sequence[Configuration]) -> Iterator[list[Cluster]]:
    # The path is short since it holds sockets, and open since the jobs' users must reach them.
    with TemporaryDirectory(dir="/tmp") as top:
        os.chmod(top, 0o755)
        # Two of these can run side by side, unless their numbers happen to end alike.
        port = 18000 + os.getpid() % 100 * 100
        made = [Cluster(own, Path(top, str(at)), port + 10 * at) for at, own in enumerate(configurations)]
        try:
            with ThreadPoolExecutor(len(made)) as pool:
                list(pool.map(Cluster.start, made))
            yield made
        finally:
            with ThreadPoolExecutor(len(made)) as pool:
                list(pool.map(lambda cluster: cluster.run(SCRIPT, "down", cluster.folder), made))
