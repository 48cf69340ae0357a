"""What is asked of the default policy: against EASY on logs, and against each paper's scheduler on its own ground."""

from grounds import ALL_LOGS, LOGS, POWER_OFF, WORKFLOWS, ratio, ratios, seeded
from harness import LOADLOOM, Command, Results, race, trace

SLOWDOWN = "mean_bounded_slowdown"


def loom_logs(results: Results) -> None:
    loom, easy = ALL_LOGS.play(["loom", "easy"]).values()

    def each(metric: str) -> str:
        return ", ".join(f"{name} {value:.2f}" for name, value in zip(LOGS, ratios(loom, easy, metric), strict=True))

    results.at_most("logs: slowdown over easy's", ratio(loom, easy, SLOWDOWN), 0.40, each(SLOWDOWN))
    results.at_most("logs: mean wait over easy's", ratio(loom, easy, "mean_wait"), 0.65, each("mean_wait"))
    results.at_most("logs: longest wait over easy's, at worst", max(ratios(loom, easy, "max_wait")), 1.5, each("max_wait"))
    loom, easy = ALL_LOGS.play(["loom", "easy"], "--estimate-error", "3").values()
    for what, metric in {"slowdown": SLOWDOWN, "mean wait": "mean_wait"}.items():
        results.at_most(f"noisy estimates: {what} over easy's, at worst", max(ratios(loom, easy, metric)), 1, each(metric))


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
        loom, mipsm = seeded(name, "mean_response", 10).play(["loom", "mipsm"]).values()
        mean = f"{ratio(loom, mipsm, 'mean_response'):.3f} in the mean"
        results.at_most(f"{name}: response over mipsm's, at worst", max(ratios(loom, mipsm, "mean_response")), goal, mean)


def loom_energy(results: Results) -> None:
    ground = seeded("unequal", "energy_joules", 30, *POWER_OFF)
    loom, first_fit, kmeans = ground.play([ground.loom, "first-fit", "kmeans"]).values()
    results.at_most("unequal: energy over first-fit's", ratio(loom, first_fit, "energy_joules"), 0.78)
    results.at_most("unequal: energy over that of kmeans", ratio(loom, kmeans, "energy_joules"), 1)
    results.at_most("unequal: response over first-fit's", ratio(loom, first_fit, "mean_response"), 1.05)


def loom_speed(results: Results) -> None:
    for name, file in LOGS.items():
        log = trace(f"swf/{file}.swf.gz")
        commands: list[Command] = [[LOADLOOM, "simulate", log, "--policy", policy, "--json"] for policy in ("loom", "easy")]
        loom, easy = race(*commands)
        results.ratio_at_most(f"{name}: loom's time over easy's", loom, easy, 3)


BENCHMARKS = [loom_logs, loom_makespan, loom_response, loom_energy, loom_speed]
