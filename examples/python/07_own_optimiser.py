"""A grey-wolf optimiser against three built-in policies, at an equal budget and over 30 seeds."""

import loadloom


def grey_wolf(problem: loadloom.Problem) -> None:
    rng, pack = problem.rng, problem.random(30) + 0.5
    while problem.remaining:
        leaders = pack[problem.evaluate(problem.repair(pack))["makespan"].argsort()[:3], None]
        reach = 2 * problem.remaining / BUDGET
        pull, noise = rng.uniform(-reach, reach, (3, *pack.shape)), rng.uniform(0, 2, (3, *pack.shape))
        pack = (leaders - pull * abs(noise * leaders - pack)).mean(axis=0).clip(0, len(problem.machines))


BUDGET = 6000
tasks = loadloom.Recipe(count=100, work="uniform:1000,20000")
machines = loadloom.Recipe(count=10, cores=1, speed="uniform:500,2000")
searches = [loadloom.Optimiser(search, BUDGET) for search in (grey_wolf, "genetic", "swarm")]
sweep = loadloom.sweep(tasks, machines, [*searches, "min-min"], seeds=30)
print(sweep)
sweep.export("results")  # Among others, convergence-of-makespan.svg and statistics-of-makespan.tex.
sweep.tests().to_csv("results/tests.csv", index=False)
