"""Policies written in Python."""

import collections
import random
import traceback

import loadloom
import numpy as np
import pandas as pd
import pytest
from loadloom import Enqueue, Policy, PowerOff, PowerOn, Prefetch, Recipe, Reject, RunError, SetSharing, Start, WakeAt

ONE = [{"id": "a", "work": 10, "cores": 2}]
PAIR = [{"name": "small", "cores": 1}, {"name": "large", "cores": 2}]
STREAM = Recipe(count=200, arrival="poisson:1/min", work="exponential:10min", cores="choice:1,4")


class RoundRobin:
    last = -1

    def __call__(self, task, machines):
        able = np.flatnonzero(machines.can_hold(task))
        self.last = able[np.searchsorted(able, self.last, side="right") % len(able)]
        return self.last


class Fcfs(Policy):
    def __init__(self):
        self.waiting = collections.deque()

    def on_ready(self, task, view):
        self.waiting.append(task)

    def decide(self, view):
        if self.waiting and (placement := view.place(self.waiting[0])):
            return Start(self.waiting.popleft(), placement)


class Scripted(Policy):
    """Makes the decisions that a generator yields, and notes every event."""

    def __init__(self, script):
        self.script, self.steps, self.tasks, self.heard = script, None, {}, []

    def on_submitted(self, task, view):
        self.tasks[task.name] = task

    def decide(self, view):
        self.steps = self.steps or self.script(self.tasks, view)
        return next(self.steps, None)


for hook in "ready queued started ended dropped machine_down machine_up reported".split():
    setattr(Scripted, f"on_{hook}", lambda self, it, view, hook=hook: self.heard.append(f"{view.now:g} {hook} {it.name}"))
Scripted.on_woken = lambda self, view: self.heard.append(f"{view.now:g} woken")


def mixed(seed, *, priorities):
    """Tasks of all shapes, with dependencies, on unlike machines."""
    rng = random.Random(seed)
    tasks = [
        dict(
            id=index,
            submit=index // 3 * 2,
            work=rng.randint(0, 40),
            cores=rng.choice([0.5, 1, 2, 4]),
            memory=rng.choice([0, 600, 3000]),
            nodes=rng.choice([1, 1, 1, 2, "any"]),
            priority=rng.randint(0, 2) * priorities,
            after=rng.sample(range(index), min(index, rng.randint(0, 2))),
            output=5,
        )
        for index in range(150)
    ]
    shapes = [(4, 4000), (1, 1000), (8, 4000), (2, 4000), (4, 700)]
    sharings = rng.choices(["space", "time"], k=len(shapes))
    return tasks, [
        dict(cores=c, memory=m, speed=rng.randint(1, 3), sharing=s, bandwidth=10) for (c, m), s in zip(shapes, sharings)
    ]


@pytest.mark.filterwarnings("ignore::loadloom.LoadloomWarning")
@pytest.mark.parametrize("seed", range(20))
def test_round_robin_in_python_gives_the_schedule_of_the_built_in_one(seed):
    (tasks, machines), options = mixed(seed, priorities=True), dict(seed=seed, mtbf=300, mttr=20) if seed % 2 else {}
    ours, theirs = (loadloom.simulate(tasks, machines, policy, **options) for policy in (RoundRobin, "round-robin"))
    pd.testing.assert_frame_equal(ours.schedule, theirs.schedule, check_exact=True)
    assert ours.metrics == {**theirs.metrics, "policy": "RoundRobin"} and ours.metrics["tasks"]["finished"] > 50


@pytest.mark.parametrize("seed", range(5))
def test_fcfs_in_python_gives_the_schedule_of_the_built_in_one(seed):
    tasks, machines = mixed(seed, priorities=False)
    tasks = [{**task, "after": None} for task in tasks]
    ours, theirs = (loadloom.simulate(tasks, machines, policy).schedule for policy in (Fcfs, "fcfs"))
    pd.testing.assert_frame_equal(ours, theirs, check_exact=True)


def test_own_policies_stand_beside_the_built_in_ones():
    comparison = loadloom.compare(STREAM, policies=["fcfs", Fcfs, lambda task, machines: 0, lambda task, machines: 1])
    assert comparison.table["rank"].to_dict() == {"fcfs": 1, "Fcfs": 1, "<lambda>": 3, "<lambda> (2)": 3}
    assert {*comparison.run("<lambda> (2)").schedule.machine} == {"node-2"}
    assert {"Fcfs", "easy", "sjf"} < {*loadloom.compare(STREAM, policies=Fcfs).table.index}


def test_a_sweep_gives_each_run_a_fresh_copy():
    policy = RoundRobin()
    policy.name = "mine"
    sweep = loadloom.sweep(Recipe(count=7, work="uniform:1,9"), Recipe(count=3, cores=1), ["round-robin", policy], seeds=4)
    assert {*sweep.summary.query("policy == 'mine'").verdict} == {"same"} and policy.last == -1


def test_every_decision_and_event_reaches_the_other_side(tmp_path):
    def script(tasks, view):
        first, second = view.machines
        yield from (SetSharing(first, "time"), PowerOff(second), Reject(tasks["c"], "not today"))
        yield from (Start(tasks["a"], first), Prefetch(tasks["b"], second), WakeAt(3))
        assert (first.sharing, second.power, tasks["a"].work, tasks["c"].state) == ("time", "off", None, "rejected")
        while view.now < 3:
            yield None
        yield PowerOn(1)
        while tasks["b"].ready is None:
            yield None
        assert (tasks["a"].work, tasks["a"].used("cores"), tasks["b"].transfer_time(second)) == (10, 1, 2)
        yield Enqueue(tasks["b"], second)

    tasks = [dict(id="a", work=10, output=20), dict(id="b", work=5, after="a"), dict(id="c", work=1)]
    (tmp_path / "events.csv").write_text("time,machine,event\n13,m1,fail\n14,m1,return")
    policy = Scripted(script)
    with pytest.warns(loadloom.LoadloomWarning, match="not today"):
        loadloom.simulate(
            tasks, [dict(cores=1, sharing="either", bandwidth=10)] * 2, policy, events="events.csv", monitor_period=9
        )
    assert [line for line in policy.heard if "reported" not in line] == [
        *("0 ready a", "0 ready c", "0 dropped c", "0 started a", "3 woken", "10 ended a", "10 ready b", "12 started b"),
        *("13 machine_down m1", "14 machine_up m1", "17 ended b"),
    ]
    assert "9 reported m1" in policy.heard


def test_the_arrays_hold_what_each_machine_says():
    def choose(task, machines):
        for name in ("speed", "is_up", "running", "queued", "connections"):
            assert getattr(machines, name).tolist() == [getattr(machine, name) for machine in machines]
        asked = [(name, of) for name in ("capacity", "free", "load") for of in ("cores", "memory", "io", "gpus")]
        for name, argument in [*asked, ("allows", task), ("can_hold", task), ("has_room", task)]:
            assert getattr(machines, name)(argument).tolist() == [getattr(machine, name)(argument) for machine in machines]
        assert machines.estimate(task).tolist() == [task.estimate_on(machine) for machine in machines]
        assert machines.transfer_time(task).tolist() == [task.transfer_time(index) for index in range(len(machines))]
        loads.append(machines.load("cores"))
        return machines[-3]

    loads = []
    loadloom.simulate(*mixed(1, priorities=True), choose)
    assert not loads[0].any() and max(load[2] for load in loads) > 1


def test_random_numbers_follow_from_the_seed():
    def by_lot(task, machines):
        return machines.rng.integers(len(machines))

    first, again, other = (loadloom.simulate(STREAM, policy=by_lot, seed=seed).schedule.machine for seed in (1, 1, 2))
    assert first.equals(again) and not first.equals(other)


def fails_in_a_function(task, machines):
    return {}["missing"]


class FailsInAHook(Fcfs):
    def on_ended(self, task, view):
        return {}["missing"]


class FailsWhenMade(Fcfs):
    def __init__(self):
        return {}["missing"]


@pytest.mark.parametrize("call", [loadloom.simulate, loadloom.compare, loadloom.sweep])
@pytest.mark.parametrize("policy", [fails_in_a_function, FailsInAHook, FailsWhenMade])
def test_an_exception_comes_back_with_its_traceback(call, policy):
    with pytest.raises(KeyError, match="missing") as caught:
        call(ONE, PAIR, policy)
    assert traceback.extract_tb(caught.tb)[-1].line == 'return {}["missing"]'


@pytest.mark.parametrize(
    "policy, error, words",
    [
        (
            lambda task, machines: 0,
            RunError,
            "`<lambda>` sent task `a` to `small`, where it can never run: it needs 2 cores",
        ),
        (lambda task, machines: 2, IndexError, "task `a`, but there is no machine 2"),
        (lambda task, machines: -1, IndexError, "there is no machine -1"),
        (lambda task, machines: None, TypeError, "task `a`, but None is neither a machine"),
        (lambda task, machines: True, TypeError, "True is neither a machine"),
        (lambda task, machines: machines.load("cpu"), ValueError, "'cores', 'memory'"),
        (Scripted(lambda tasks, view: iter([Start(tasks["a"], 1)] * 2)), RunError, "task `a`, which is already running"),
        (Scripted(lambda tasks, view: iter([WakeAt(-1)])), RunError, "not a later, finite time"),
        (Scripted(lambda tasks, view: iter([[Start(tasks["a"], 1)]])), TypeError, "return one decision"),
        (Scripted(lambda tasks, view: iter([])), RunError, "nothing can move"),
        (Policy, NotImplementedError, "needs a method `decide"),
        (dict, TypeError, "derive it from loadloom.Policy"),
    ],
)
def test_an_impossible_decision_is_a_clear_error(policy, error, words):
    with pytest.raises(error, match=words):
        loadloom.simulate(ONE, PAIR, policy)


def test_a_function_can_reject_its_task():
    with pytest.warns(loadloom.LoadloomWarning, match="too dull"):
        run = loadloom.simulate(ONE, PAIR, lambda task, machines: Reject(task, "too dull"))
    assert run.metrics["tasks"]["rejected"] == 1


def test_a_misspelt_event_is_refused():
    with pytest.raises(TypeError, match="did you mean `on_ready`"):
        type("Mine", (Policy,), {"on_redy": print})


def test_a_task_answers_only_in_its_own_run_and_a_policy_may_start_another():
    def rehearsing(task, machines):
        kept.append(task)
        with pytest.raises(RuntimeError, match="another run"):
            loadloom.simulate(ONE, PAIR, lambda _, inner: inner.can_hold(task))
        return loadloom.simulate(ONE, PAIR, Fcfs).by("machine").tasks.argmax() * len(task.name)

    kept = []
    assert loadloom.simulate(ONE, PAIR, rehearsing).schedule.machine[0] == "large"
    with pytest.raises(RuntimeError, match="only while the run calls its policy"):
        kept[0].estimate
    assert repr(kept[0]) == "<Task at index 0>"
