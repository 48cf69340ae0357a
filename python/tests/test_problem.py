"""`Problem`, `Optimiser` and fronts."""

import multiprocessing

import loadloom
import numpy as np
import pytest
from loadloom import BudgetSpent, InputError, Optimiser, Problem, Recipe

TASKS = [{"work": work} for work in (3, 3, 2, 2, 2)]
TWO = [{"name": "a", "cores": 1}, {"name": "b", "cores": 1}]
PRICED = [
    {"name": f"m{n}", "cores": 1, "speed": n, "idle_watts": 1, "peak_watts": 10 * n**3, "price_per_hour": n, "bandwidth": 5}
    for n in (1, 2, 3)
]


def at_random(problem):
    while True:
        problem.evaluate(problem.random(30))


@pytest.mark.parametrize("workflow", [False, True])
def test_a_population_on_many_threads_has_the_figures_of_its_runs(workflow):
    rng = np.random.default_rng(1)
    tasks = [{"id": n, "work": rng.uniform(1, 9), "output": 7, "after": [n // 2] * (workflow and n > 0)} for n in range(300)]
    problem = Problem(tasks, PRICED, electricity_price=0.2)
    population = problem.random(100 if workflow else 3000)
    columns = problem.evaluate(population)
    assert list(columns) == ["makespan", "mean_response", "cost", "energy_joules", "degree_of_imbalance"]
    for row in (0, 57, -1):
        pinned = [{**task, "machine": problem.machines[at]} for task, at in zip(tasks, population[row])]
        metrics = loadloom.simulate(pinned, PRICED, "pinned", electricity_price=0.2).metrics
        assert {key: column[row] for key, column in columns.items()} == pytest.approx(
            {key: metrics[key] for key in columns}, rel=1e-9
        )
    run = problem.simulate()
    run.check()
    assert run.metrics["makespan"] == pytest.approx(columns["makespan"].min(), rel=1e-9)
    assert problem.evaluations == len(population)


def test_nothing_past_the_budget_counts():
    problem = Problem(TASKS, TWO, budget=4)
    assert (problem.best, problem.best_value, problem.remaining) == (None, np.inf, 4)
    columns = problem.evaluate([[0, 0, 0, 0, 0], [1, 1, 1, 1, 1], [0, 1, 0, 1, 0]])
    assert columns["makespan"].tolist() == [12, 12, 7] and np.isnan(columns["cost"]).all()
    assert problem.evaluate([[0, 0, 0, 0, 1], [0, 0, 1, 1, 1]])["makespan"].tolist() == [10, np.inf]
    assert (problem.best.tolist(), problem.best_value, problem.remaining) == ([0, 1, 0, 1, 0], 7, 0)
    assert problem.convergence.to_dict("list") == {"evaluations": [1, 3], "makespan": [12, 7]}
    with pytest.raises(BudgetSpent):
        problem.evaluate([0] * 5)


def test_any_array_of_whole_numbers_will_do():
    problem, population = Problem(TASKS, TWO), np.array([[0, 0, 1, 1, 1], [0, 1, 0, 1, 0]])
    forms = [population.astype(kind) for kind in ("u1", "i4", ">i8", "f4")] + [np.asfortranarray(population)]
    assert all(problem.evaluate(form)["makespan"].tolist() == [6, 7] for form in forms)
    assert problem.evaluate(population[:0])["makespan"].size == 0


@pytest.mark.parametrize(
    "assignments, words",
    [
        ([0, 1], "a row of 5 numbers"),
        ([[0] * 5, [0] * 4], "differ in length"),
        (["a"] * 5, "no assignments"),
        ([0.5] * 5, "`repair`"),
        ([np.nan] * 5, "whole number"),
        ([[0] * 5, [0, 0, 2, 0, 0]], "machine 2; the indexes are 0 to 1"),
        ([0, 0, 0, 0, -1], "machine -1"),
    ],
)
def test_what_is_no_assignment_is_refused_and_not_counted(assignments, words):
    problem = Problem(TASKS, TWO)
    with pytest.raises(InputError, match=words):
        problem.evaluate(assignments)
    assert problem.evaluations == 0


def test_a_problem_without_an_answer_is_refused():
    with pytest.raises(InputError, match="no energy without"):
        Problem(TASKS, TWO, "energy")
    with pytest.raises(InputError, match="no energy without"):
        loadloom.simulate(TASKS, TWO, Optimiser(at_random, 10, "energy"))
    with pytest.raises(InputError, match="did you mean `makespan`"):
        Optimiser(at_random, 10, "makspan")
    with pytest.raises(InputError, match="no one machine can hold task `wide`"):
        Problem([{"id": "wide", "work": 1, "cores": 2}], TWO)
    with pytest.raises(loadloom.RunError, match="evaluated no assignment"):
        loadloom.simulate(TASKS, TWO, Optimiser(lambda problem: None, 10))


def test_a_task_on_a_machine_that_cannot_hold_it_is_never_a_gain():
    problem = Problem([{"work": 8, "cores": 2}, {"work": 1}], [{"cores": cores} for cores in (1, 2, 1, 2, 1)])
    assert problem.evaluate([0, 0])["makespan"] == np.inf and problem.best is None
    assert problem.times.tolist() == [[np.inf, 8, np.inf, 8, np.inf], [1] * 5]
    assert problem.repair([[-3, -3], [1.9, 1.9], [2, 2], [np.inf, 9]]).tolist() == [[1, 0], [1, 1], [3, 2], [1, 4]]
    assert [set(column) for column in problem.random(200).T] == [{1, 3}, {0, 1, 2, 3, 4}]


def test_the_front_is_that_of_all_that_was_evaluated():
    problem = Problem(Recipe(count=12, work="uniform:1,9"), PRICED, ["makespan", "energy"])
    columns = problem.evaluate(problem.random(500))
    points = np.column_stack([columns["makespan"], columns["energy_joules"]])
    front, best = problem.front, points[loadloom.pareto_front(points)]
    assert len(front) > 3 and front[["makespan", "energy_joules"]].to_numpy().tolist() == best.tolist()
    assert problem.evaluate(np.stack(front["assignment"]))["makespan"].tolist() == front["makespan"].tolist()
    corner = points.max(axis=0)
    area = (np.diff(best[:, 0], append=corner[0]) * (corner[1] - best[:, 1])).sum()
    assert loadloom.hypervolume(points, corner) == pytest.approx(area)
    with pytest.raises(InputError, match="no NaN"):
        loadloom.pareto_front([[1, np.nan]])


def test_an_optimiser_is_a_policy_with_the_budget_of_ours():
    comparison = loadloom.compare(TASKS, TWO, [Optimiser(at_random, 100), "genetic:steps=100", "min-min"])
    assert comparison.table["makespan"].to_dict() == {"at_random": 6, "genetic:steps=100": 6, "min-min": 7}
    for name in ("at_random", "genetic:steps=100"):
        findings = comparison.run(name).findings
        assert findings["evaluations"] == 100 and findings["convergence"]["makespan"].iloc[-1] == 6


def test_an_optimiser_runs_every_task_as_they_arrive_and_machines_fail():
    tasks = Recipe(count=60, arrival="poisson:60/h", work="exponential:3min", cores="choice:1,2")
    run = loadloom.simulate(tasks, [{"cores": 1}, {"count": 2, "cores": 2}], Optimiser(at_random, 20), mtbf="1h", mttr=60)
    run.check()
    assert run.metrics["tasks"]["finished"] == 60 and run.metrics["retries"] > 0 and run.findings["searches"] >= 60


def test_an_optimisers_exception_comes_back():
    with pytest.raises(ZeroDivisionError):
        loadloom.sweep(TASKS, TWO, ["fcfs", Optimiser(lambda problem: 1 / 0, 10)])


def test_fronts_in_a_sweep_are_scaled_together():
    mine = Optimiser(at_random, 3000, ["energy", "makespan"])
    policies = [mine, "nsga2:steps=3000,start=random", "fcfs"]
    sweep = loadloom.sweep(Recipe(count=40, work="uniform:1,9"), PRICED, policies, seeds=3, metrics=["hypervolume"])
    for run in sweep.runs.query("policy != 'fcfs'").itertuples():
        trial = sweep.fronts.query("seed == @run.seed").set_index("policy")[["makespan", "energy"]]
        scaled = (trial - trial.min()) / (trial.max() - trial.min())
        assert run.hypervolume == pytest.approx(loadloom.hypervolume(scaled.loc[[run.policy]], [1.1, 1.1]))
    means = sweep.runs.groupby("policy")["hypervolume"].mean()
    assert means[policies[1]] > means["at_random"] and np.isnan(means["fcfs"])


WORKFLOW = Recipe(count=20, work="uniform:10,200", dag="random:parents=2,share=0.7")
WIDE = [{"cores": 4, "speed": speed} for speed in (1, 2, 3)]


@pytest.mark.parametrize("method", ["genetic:population=20", "anneal", "swarm"])
def test_a_built_in_search_solves_the_same_problem_at_the_same_budget(method):
    machines = [{"cores": 1, "speed": speed} for speed in (1, 2, 3, 4)]
    problem, chance = (Problem(WORKFLOW, machines, budget=600) for _ in range(2))
    problem.evaluate(problem.random(10))
    problem.search(method, 90)
    assert problem.evaluations == 100
    problem.search(method)
    chance.evaluate(chance.random(600))
    assert problem.remaining == 0 and problem.best_value < chance.best_value
    assert problem.simulate().metrics["makespan"] == pytest.approx(problem.best_value, rel=1e-9)
    assert problem.convergence["makespan"].is_monotonic_decreasing

    run = loadloom.simulate(WORKFLOW, machines, Optimiser(method, 600))
    assert (run.findings["searches"], run.findings["evaluations"]) == (1, 600)
    assert run.findings["expected"] == pytest.approx(run.metrics["makespan"], rel=1e-9)


def test_every_plan_of_the_built_in_front_has_its_figures():
    problem = Problem(WORKFLOW, PRICED, ["makespan", "cost"], electricity_price=500)
    problem.search("nsga2", 500)
    front = problem.front
    columns = problem.evaluate(np.stack(front["assignment"]))
    assert len(front) > 2 and all(columns[key].tolist() == front[key].tolist() for key in ("makespan", "cost"))
    assert loadloom.pareto_front(front) == list(range(len(front)))


@pytest.mark.parametrize(
    "method, objective, words",
    [
        ("min-min", "makespan", "no search over assignments"),
        ("genetic:steps=9", "makespan", "leave `steps` out"),
        ("nsga2", "makespan", "give `objective` a list"),
        ("swarm", ["makespan", "response"], "use `nsga2`"),
        ("nsga2", "makespan+response", "as a list"),
    ],
)
def test_a_built_in_search_that_does_not_fit_is_refused(method, objective, words):
    with pytest.raises(InputError, match=words):
        Optimiser(method, 10, objective)


@pytest.mark.parametrize("tasks", [WORKFLOW, Recipe(count=20, work="uniform:10,200")])
def test_searches_in_different_models_get_no_hypervolume(tasks, tmp_path):
    mine, theirs = (Optimiser(search, 300, ["makespan", "response"]) for search in (at_random, "nsga2"))
    with pytest.warns(loadloom.LoadloomWarning, match="did not search the same problem"):
        sweep = loadloom.sweep(tasks, WIDE, [mine, "nsga2:steps=300"], seeds=3)
    sweep.export(tmp_path)
    assert sweep.runs["hypervolume"].isna().all() and len(list(tmp_path.glob("convergence*"))) == 2
    assert loadloom.sweep(tasks, WIDE, [mine, theirs, "fcfs"], seeds=3).runs["hypervolume"].count() == 6


def test_an_optimiser_with_another_objective_than_the_comparisons_is_pointed_out():
    with pytest.warns(loadloom.LoadloomWarning, match="`at_random` searches for another objective"):
        loadloom.compare(TASKS, PRICED, [Optimiser(at_random, 10), "fcfs"], objective="energy")


def test_nsga2_begins_from_the_plan_that_genetic_does():
    times = np.random.default_rng(1).uniform(1, 100, (60, 3))
    tasks = [{"work": 1, **{f"work.m{n}": time for n, time in enumerate(row)}} for row in times]
    machines = [{"name": f"m{n}", "cores": 1} for n in range(3)]
    starts = [loadloom.simulate(tasks, machines, f"{name}:steps=1").findings["expected"] for name in ("nsga2", "genetic")]
    assert starts[0] == pytest.approx(starts[1], rel=0.05)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_problem_whose_threads_have_started_works_in_a_forked_process():
    problem = Problem(Recipe(count=500, work="uniform:1,9"), PRICED)
    population = problem.random(500)
    expected = problem.evaluate(population)["makespan"].tolist()

    def again():
        assert problem.evaluate(population)["makespan"].tolist() == expected

    child = multiprocessing.get_context("fork").Process(target=again, daemon=True)
    child.start()
    child.join(60)
    assert child.exitcode == 0


def test_a_sweep_of_optimisers_has_no_other_policy():
    policies = [loadloom.Optimiser(method, 50) for method in ("genetic", "anneal")]
    sweep = loadloom.sweep(Recipe(count=10, work="uniform:1,9"), PRICED, policies, seeds=2)
    assert list(sweep.runs["policy"].unique()) == ["genetic", "anneal"]
