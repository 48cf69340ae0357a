"""A sweep's statistics, against SciPy and pandas."""

import loadloom
import numpy as np
import pytest
from loadloom import Recipe
from scipy import stats

POLICIES = ["random", "round-robin", "min-min", "max-min"]
MACHINES = [{"count": 3, "cores": 1}]


def same(ours, theirs):
    return ours == pytest.approx(theirs, rel=1e-9, abs=0, nan_ok=True)


def holm(p):
    order = np.argsort(p)
    return np.minimum(1, np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1)))[order.argsort()]


def assert_scipys(tests, values):
    """`values` has a row for each block and a column for each policy."""
    friedman, pairs = tests.query("test == 'friedman'"), tests.query("test == 'wilcoxon'")
    assert same(friedman[["statistic", "p"]].to_numpy()[0], tuple(stats.friedmanchisquare(*values.T.to_numpy())))
    for row in pairs.itertuples():
        assert same((row.statistic, row.p), tuple(stats.wilcoxon(values[row.policy], values[row.against])))
        assert same(row.mean_rank, values.rank(axis=1)[row.policy].mean())
    assert same(pairs["p_holm"].fillna(1).to_numpy(), holm(pairs["p"].fillna(1).to_numpy()))


# SciPy changes its method after 13 pairs with ties, and after 50 without.
@pytest.mark.parametrize("seeds", [2, 6, 13, 14, 30, 50, 51, 200])
@pytest.mark.parametrize("work", ["uniform:1,9", "choice:1,2,3"])
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_the_p_values_are_scipys(work, seeds):
    sweep = loadloom.sweep(Recipe(count=8, work=work), MACHINES, POLICIES, seeds=seeds, metrics=["makespan"])
    values = sweep.runs.pivot(index="seed", columns="policy", values="makespan")
    assert [len(sweep.tests(pairs)) for pairs in ("baseline", "all")] == [4, 7]
    assert_scipys(sweep.tests(), values)
    # SciPy takes seconds over each test of 13 pairs with ties.
    if seeds != 13:
        assert_scipys(sweep.tests("all"), values)


def test_settings_are_blocks_too():
    tasks = Recipe(count=[5, 8, 13, 21, 34, 55, 89, 144], work="uniform:1,9")
    sweep = loadloom.sweep(tasks, MACHINES, POLICIES, seeds=3, metrics=["makespan"])
    means = sweep.summary.query("metric == 'makespan'").pivot(index="workload_count", columns="policy", values="mean")
    overall = sweep.tests().query("over == 'settings'")
    assert_scipys(overall, means)
    assert overall.set_index("policy").loc["max-min", "verdict"] == "better"
    assert "number of tasks" in repr(sweep) and "workload_count" not in repr(sweep)


def test_seeds_that_change_nothing_are_called_so():
    sweep = loadloom.sweep([{"work": work} for work in (1, 1, 1, 3)], MACHINES, ["min-min", "max-min"], seeds=10)
    assert set(sweep.tests()["note"]) == {"one observation repeated"}


@pytest.mark.parametrize("seeds, note, verdict", [(5, "too few blocks", "within noise"), (6, "", "better")])
def test_too_few_seeds_are_called_so(seeds, note, verdict):
    sweep = loadloom.sweep(Recipe(count=50, work="uniform:1,9"), MACHINES, ["random", "max-min"], seeds=seeds)
    assert sweep.tests().query("metric == 'makespan'")[["note", "verdict"]].astype(object).fillna(
        ""
    ).to_numpy().tolist() == [[note, verdict]]


def test_best_worst_and_deviation():
    sweep = loadloom.sweep(Recipe(count=8, work="uniform:1,9"), MACHINES, ["random"], seeds=9)
    summary, runs = sweep.summary.set_index("metric")[["best", "worst", "deviation"]], sweep.runs
    assert same(summary.loc["makespan"].tolist(), runs["makespan"].agg(["min", "max", "std"]).tolist())
    assert same(summary.loc["utilisation"].tolist(), runs["utilisation"].agg(["max", "min", "std"]).tolist())


def test_the_mean_curve_is_the_mean_of_the_whole_curves():
    curves = []

    def climb(problem):
        problem.evaluate(np.zeros(len(problem.tasks), dtype=int))
        while problem.remaining:
            candidate = problem.best
            candidate[problem.rng.integers(len(candidate))] = problem.rng.integers(3)
            problem.evaluate(candidate)
        curves.append(problem.convergence.set_index("evaluations")["makespan"])

    sweep = loadloom.sweep(
        Recipe(count=400, work="uniform:1,9"), MACHINES, ["fcfs", loadloom.Optimiser(climb, 700)], seeds=3
    )
    mean = sweep.convergence.set_index("evaluations")["mean"]
    assert min(map(len, curves)) > len(mean) and (mean.index[0], mean.index[-1]) == (1, 700)
    assert same(mean.to_numpy(), np.mean([curve.reindex(mean.index, method="ffill") for curve in curves], axis=0))


def test_a_policy_in_python_has_findings():
    class Counting(loadloom.Policy):
        def __init__(self):
            self.waiting, self.longest = [], 0

        def on_ready(self, task, view):
            self.waiting.append(task)
            self.longest = max(self.longest, len(self.waiting))

        def decide(self, view):
            return loadloom.Enqueue(self.waiting.pop(), 0) if self.waiting else None

        def report_findings(self):
            return {"longest_queue": self.longest}

    assert loadloom.simulate(Recipe(count=4, work=1), MACHINES, Counting).findings == {"longest_queue": 4}
    findings = loadloom.sweep(Recipe(count=4, work=1), MACHINES, ["fcfs", Counting], seeds=2).findings
    assert findings[["seed", "finding", "value"]].to_numpy().tolist() == [[1, "longest_queue", 4], [2, "longest_queue", 4]]


def test_each_seed_of_a_split_log_has_its_part():
    sweep = loadloom.sweep([{"work": work} for work in (3, 1, 2)], MACHINES, ["fcfs"], seeds=3, split=True)
    assert sweep.runs["makespan"].tolist() == [3, 1, 2]
