"""What is asked of the default policy: against EASY on logs, and against each paper's scheduler on its own ground."""

from collections.abc import Iterable
from statistics import geometric_mean

from grounds import ALL_LOGS, LOGS, MODES, POWER_OFF, WORKFLOWS, logs, ratio, ratios, seeded
from harness import LOADLOOM, Command, Results, race, trace

SLOWDOWN = "mean_bounded_slowdown"

# No constant was chosen on these.
OTHER_LOGS = {"Atlas": "LLNL-Atlas-2006-2.1-cln", "NASA": "NASA-iPSC-1993-3.1-cln", "wagap": "wagap-2013"}


def each(names: Iterable[str], values: Iterable[float]) -> str:
    return ", ".join(f"{name} {value:.2f}" for name, value in zip(names, values, strict=True))


def loom_logs(results: Results) -> None:
    loom, easy = ALL_LOGS.play(["loom", "easy"]).values()
    slowdowns, waits, longest = (ratios(loom, easy, metric) for metric in (SLOWDOWN, "mean_wait", "max_wait"))
    results.at_most("logs: slowdown over easy's", geometric_mean(slowdowns), 0.30, each(LOGS, slowdowns))
    results.at_most("logs: mean wait over easy's", geometric_mean(waits), 0.65, each(LOGS, waits))
    results.at_most("logs: longest wait over easy's, at worst", max(longest), 1.2, each(LOGS, longest))
    loom, easy = ALL_LOGS.play(["loom", "easy"], "--estimate-error", "3").values()
    for what, metric in {"slowdown": SLOWDOWN, "mean wait": "mean_wait"}.items():
        values = ratios(loom, easy, metric)
        results.at_most(f"noisy estimates: {what} over easy's, at worst", max(values), 1, each(LOGS, values))


def loom_preemption(results: Results) -> None:
    plain, easy = ALL_LOGS.play(["loom", "easy"]).values()
    for mode, options in MODES.items():
        runs = ALL_LOGS.play(["loom"], *options)["loom"]
        slowdowns, longest = ratios(runs, easy, SLOWDOWN), ratios(runs, easy, "max_wait")
        goal = 0.12 if mode == "checkpoint" else round(ratio(plain, easy, SLOWDOWN), 3)
        results.at_most(f"{mode}: slowdown over easy's", geometric_mean(slowdowns), goal, each(LOGS, slowdowns))
        goal = 1.1 if mode == "checkpoint" else 1.5
        results.at_most(f"{mode}: longest wait over easy's, at worst", max(longest), goal, each(LOGS, longest))
        counts = [run["preemptions"] / run["tasks"]["finished"] for run in runs]
        results.at_most(f"{mode}: preemptions a task", geometric_mean(counts), 0.5, each(LOGS, counts))


def loom_other_logs(results: Results) -> None:
    ground = logs("other logs", *OTHER_LOGS.values())
    easy = ground.play(["easy"])["easy"]
    for mode, options in {"no preemption": [], "checkpoint": MODES["checkpoint"]}.items():
        runs = ground.play(["loom"], *options)["loom"]
        for what, metric, goal in [("slowdown", SLOWDOWN, 1), ("longest wait", "max_wait", 1.5)]:
            values = ratios(runs, easy, metric)
            results.at_most(f"other logs, {mode}: {what}, at worst", max(values), goal, each(OTHER_LOGS, values))


def loom_makespan(results: Results) -> None:
    loom, *rivals = WORKFLOWS.play([WORKFLOWS.loom, "heft", "peft", "hybrid"]).values()
    best = [min(runs, key=lambda run: run["makespan"]) for runs in zip(*rivals, strict=True)]
    mean = f"{ratio(loom, best, 'makespan'):.3f} in the mean of {len(best)}"
    results.at_most("workflows: over the best of three, at worst", max(ratios(loom, best, "makespan")), 1, mean)
    batch = seeded("hierarchy", "makespan", 10)
    worst = max(run["makespan"] / run["makespan_lower_bound"] for run in batch.play([batch.loom])[batch.loom])
    results.at_most("hierarchy: percent above the lower bound, at worst", 100 * (worst - 1), 1)


def loom_response(results: Results) -> None:
    for name, goal in {"background": 0.93, "sustained": 1}.items():
        loom, mipsm, edf = seeded(name, "mean_response", 10).play(["loom", "mipsm", "edf"]).values()
        mean = f"{ratio(loom, mipsm, 'mean_response'):.3f} in the mean"
        results.at_most(f"{name}: response over mipsm's, at worst", max(ratios(loom, mipsm, "mean_response")), goal, mean)
        more = [own["deadline_miss_rate"] - other["deadline_miss_rate"] for own, other in zip(loom, edf, strict=True)]
        results.at_most(f"{name}: share of deadlines missed, less edf's, at worst", max(more), 0)


def loom_energy(results: Results) -> None:
    ground = seeded("unequal", "energy_joules", 30, *POWER_OFF)
    loom, first_fit, kmeans = ground.play([ground.loom, "first-fit", "kmeans"]).values()
    results.at_most("unequal: energy over first-fit's", ratio(loom, first_fit, "energy_joules"), 0.78)
    results.at_most("unequal: energy over that of kmeans", ratio(loom, kmeans, "energy_joules"), 1)
    results.at_most("unequal: response over first-fit's", ratio(loom, first_fit, "mean_response"), 1.05)


def loom_speed(results: Results) -> None:
    for name, file in LOGS.items():
        command: Command = [LOADLOOM, "simulate", trace(f"swf/{file}.swf.gz"), "--json"]
        easy, plain, preempting = race([*command, "--policy", "easy"], command, [*command, *MODES["checkpoint"]])
        results.ratio_at_most(f"{name}: loom's time over easy's", plain, easy, 5)
        results.ratio_at_most(f"{name}: the same with checkpoints", preempting, easy, 5)


BENCHMARKS = [loom_logs, loom_preemption, loom_other_logs, loom_makespan, loom_response, loom_energy, loom_speed]
