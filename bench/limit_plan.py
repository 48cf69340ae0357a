"""When pending jobs would start if each job ran to its time limit, which is what `squeue --start` says."""

import bisect
import gzip
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Job:
    id: str
    submit: float
    start: float
    end: float
    cores: int
    limit: float


def read(log: Path) -> tuple[list[Job], int]:
    """The jobs of an SWF log that ran, and its cores."""
    jobs, cores = [], 0
    for line in gzip.open(log, "rt", errors="replace"):
        if line.startswith("; MaxProcs:"):
            cores = int(line.split(":")[1])
        elif line.strip() and not line.startswith(";"):
            number, submit, wait, run, held, _, _, asked, limit = (float(cell) for cell in line.split()[:9])
            if run > 0 and max(held, asked) > 0:
                start = submit + wait
                jobs.append(
                    Job(str(int(number)), submit, start, start + run, int(held if held > 0 else asked), max(limit, 1))
                )
    return jobs, cores


def plan(jobs: list[Job], cores: int, now: float) -> dict[str, float]:
    """Each pending job, in order of arrival, takes the first gap that the others leave."""
    times, free = [now], [cores]

    def book(job: Job, start: float, end: float) -> None:
        for time in (start, end):
            at = bisect.bisect_right(times, time)
            if times[at - 1] < time:
                times.insert(at, time)
                free.insert(at, free[at - 1])
        for at in range(bisect.bisect_left(times, start), bisect.bisect_left(times, end)):
            free[at] -= job.cores

    live = [job for job in jobs if job.submit <= now < job.end]
    for job in live:
        if job.start <= now:
            book(job, now, max(job.start + job.limit, now + 1))
    starts = {}
    for job in live:
        if job.start > now:
            first = 0
            for at, time in enumerate(times):
                if time >= times[first] + job.limit:
                    break
                if free[at] < min(job.cores, cores):
                    first = at + 1
            starts[job.id] = times[first]
            book(job, times[first], times[first] + job.limit)
    return starts
