"""Whether the advice of `tune` and the times of `forecast` hold: on real Slurm, on public logs, and on noise."""

import random
import shutil
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import limit_plan
from harness import LOADLOOM, WORK, Results, race, trace
from twin import ask
from twin_clusters import USERS, Cluster, Configuration, Job, clusters, need_slurm

LOGS = {
    "KTH": "swf/KTH-SP2-1996-2.1-cln.swf.gz",
    "CTC": "swf/CTC-SP2-1996-3.1-cln.swf.gz",
    "Sandia": "swf/Sandia-Ross-2001-1.1-cln.swf.gz",
}


def bursts(seed: int) -> list[Job]:
    """Six bursts a minute apart. Of the jobs in each, a third are long and say so in their limits."""
    draw, jobs = random.Random(seed), []
    for burst in range(6):
        for nth, is_long in enumerate(draw.sample([True] * 7 + [False] * 14, 21)):
            seconds, limit = (draw.randint(15, 28), 10) if is_long else (draw.randint(2, 5), 1)
            options = [f"--cpus-per-task={draw.choice([1, 2, 2, 3])}", f"--time={limit}"]
            jobs.append(Job(60 * burst + nth / 3, draw.choice(list(USERS)), options, seconds))
    return jobs


def play(configurations: list[Configuration], out: Path) -> list[list[float]]:
    """Each cluster runs the workload of its own seed, and leaves its dump in `out`. Returns the jobs' slowdowns."""
    out.mkdir(parents=True)

    def one(seed: int, cluster: Cluster) -> list[float]:
        cluster.play(bursts(seed), time.time() + 1)
        cluster.run(LOADLOOM, "collect", "-o", out / str(seed), "--since", "1h")
        return cluster.slowdowns()

    with clusters(configurations) as running, ThreadPoolExecutor(len(running)) as pool:
        return list(pool.map(one, range(1, len(running) + 1), running))


def tune_slurm(results: Results) -> None:
    need_slurm()
    shutil.rmtree(top := WORK / "tune", ignore_errors=True)
    before = play([Configuration("plain")] * 3, top / "before")
    advice = [ask(LOADLOOM, "tune", top / "before" / str(seed)) for seed in (1, 2, 3)]
    results.at_least("workloads for which tune proposes settings", sum(own["settings"] is not None for own in advice), 3)
    after = play([Configuration("tuned", "\n".join(own["settings"] or [])) for own in advice], top / "after")
    for seed, (own, old, new) in enumerate(zip(advice, before, after, strict=True), 1):
        if own["settings"]:
            half, gain = own["halves"][0], own["gain"]
            real = 1 - sum(new[half:]) / sum(old[half:])
            outside = max(gain["low"] - real, real - gain["high"], 0)
            detail = f"{real:.1%} for {gain['mean']:.1%}, from {gain['low']:.1%} to {gain['high']:.1%}"
            results.at_most(f"seed {seed}: how far the real gain is outside the interval", outside, 0, detail)
            again = ask(LOADLOOM, "tune", top / "after" / str(seed))
            results.at_most(f"seed {seed}: further changes that tune proposes", len(again["settings"] or []), 0)


def tune_logs(results: Results) -> None:
    left = {}
    for name, path in LOGS.items():
        answer = ask(LOADLOOM, "tune", trace(path))
        left[name] = answer["proposed"]["mean_bounded_slowdown"] / answer["current"]["mean_bounded_slowdown"]
    detail = ", ".join(f"{name} {1 - ratio:.0%}" for name, ratio in left.items())
    results.at_least("tune: cut in the later half's slowdown", 1 - statistics.geometric_mean(left.values()), 0.3, detail)
    idle = ask(LOADLOOM, "tune", trace("swf/NASA-iPSC-1993-3.1-cln.swf.gz"))
    results.at_most("tune: changes proposed for a log without queues", len(idle["settings"] or []), 0)


def tune_noise(results: Results) -> None:
    """Jobs of one core, one limit and one law of run times, so that no setting can tell one from another."""
    (WORK / "noise.conf").write_text("ClusterName=noise\nNodeName=n[1-2] CPUs=4\n")
    kept = 0
    for seed in range(20):
        draw, submit, rows = random.Random(seed), 0.0, ["submit,work,estimate,user"]
        for _ in range(1000):
            submit += draw.expovariate(7.4 / 1800)
            rows.append(f"{submit:.0f},{min(draw.expovariate(1 / 1800), 14400):.0f},4h,u{draw.randrange(6)}")
        (WORK / "noise.csv").write_text("\n".join(rows))
        kept += ask(LOADLOOM, "tune", WORK / "noise.csv", "-c", WORK / "noise.conf")["settings"] is None
    results.at_least("tune: of 20 cases where nothing helps, those left alone", kept, 19)


def tune_speed(results: Results) -> None:
    draw, submit, rows = random.Random(1), 0.0, ["submit,work,estimate,cores,nodes,user"]
    for _ in range(100_000):
        submit += draw.expovariate(100_000 / (30 * 86400))
        work = min(draw.lognormvariate(7, 1.5), 86400)
        limit = min(86400, 3600 * (1 + int(work * draw.uniform(1, 4) / 3600)))
        rows.append(f"{submit:.0f},{work:.0f},{limit},{draw.choice([1, 1, 1, 2, 4, 8, 16, 64])},any,u{draw.randrange(40)}")
    (WORK / "month.csv").write_text("\n".join(rows))
    (WORK / "month.conf").write_text("ClusterName=month\nNodeName=n[1-52] CPUs=32\n")
    given: list[str | Path] = [WORK / "month.csv", "-c", WORK / "month.conf", "--json"]
    tune, replay = race([LOADLOOM, "tune", *given], [LOADLOOM, "simulate", *given, "-p", "slurm"], rounds=1)
    results.ratio_at_most("a month of 100,000 jobs: time of tune over that of a replay", tune, replay, 300)


def forecast(results: Results) -> None:
    for name in ["KTH", "CTC"]:
        log, draw = trace(LOGS[name]), random.Random(1)
        jobs, cores = limit_plan.read(log)
        starts, ours, theirs, held = {job.id: job.start for job in jobs}, [], [], []
        for _ in range(200):
            now = round(draw.uniform(jobs[0].submit, jobs[-1].submit)) + 0.5
            planned = limit_plan.plan(jobs, cores, now)
            for job in ask(LOADLOOM, "forecast", log, "--at", f"{now}s")["jobs"]:
                if job["id"] in planned:
                    real = starts[job["id"]]
                    ours.append(abs(job["start"] - real))
                    theirs.append(abs(planned[job["id"]] - real))
                    held.append(job["earliest"] <= real <= job["latest"])
        error, plan, share = statistics.median(ours), statistics.median(theirs), statistics.mean(held)
        detail = f"{error / 3600:.1f} h / {plan / 3600:.1f} h, of {len(ours)} jobs"
        results.at_most(f"{name}: median error over that of a plan by time limits", error / plan, 0.5, detail)
        results.at_most(f"{name}: how far the range's coverage is from 80%", abs(share - 0.8), 0.1, f"{share:.1%}")


BENCHMARKS = [tune_slurm, tune_logs, tune_noise, tune_speed, forecast]
