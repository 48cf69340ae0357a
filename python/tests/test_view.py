"""What the view shows of machines and of what lies ahead."""

import json

import loadloom
import numpy as np
import pytest


def seen(tasks, machines, look, at, **options):
    """What `look` makes of the view and the ready task named `at`. Tasks start in order, by first fit."""
    found = []

    class InOrder(loadloom.Policy):
        def __init__(self):
            self.waiting = []

        def on_ready(self, task, view):
            self.waiting.append(task)
            if task.name == at:
                found.append(look(view, task))

        def decide(self, view):
            if self.waiting and (placement := view.place(self.waiting[0], prefer="first")):
                return loadloom.Start(self.waiting.pop(0), placement)

    loadloom.simulate(tasks, machines, InOrder, **options).check()
    return found[0]


# `a` is expected to end at 100 s, and really ends at 40 s.
TASKS = [dict(id="a", work=40, estimate=100, cores=3), dict(id="b", submit=10, work=5, estimate=20, cores=2)]


def test_a_machine_shows_its_tasks_and_what_will_be_free():
    def look(view, task):
        (machine,) = view.machines
        running = [(other.name, other.expected_end) for other in machine.tasks]
        free = [machine.free_at("cores", time) for time in (10, 99, 100)]
        return running, free, view.machines.free_at("cores", 100).tolist(), [live.name for live in view.tasks]

    assert seen(TASKS, [dict(cores=4)], look, "b") == ([("a", 100)], [1, 1, 4], [4], ["a", "b"])


def test_looking_ahead_goes_by_the_estimates():
    def look(view, task):
        return view.earliest_start(task)[0], {
            live.name: (start, end) for live, (start, end, _) in view.predict("fcfs").items()
        }

    assert seen(TASKS, [dict(cores=4)], look, "b") == (100, {"a": (10, 100), "b": (100, 120)})
    with pytest.raises(loadloom.InputError, match="fcsf"):
        seen(TASKS, [dict(cores=4)], lambda view, _: view.predict("fcsf"), "b")


def test_a_machine_shows_its_host_price_link_and_boot_time():
    machines = [
        dict(role="host", name="rack", cores=8),
        dict(role="vm", name="dear", cores=4, price_per_hour=2.5, bandwidth=100, latency=0.5, boot_time=30),
        dict(role="vm", name="plain", cores=4),
    ]

    def look(view, _):
        each = [(m.host, m.price_per_hour, m.bandwidth, m.latency, m.boot_time) for m in view.machines]
        return each, np.array([view.machines.price_per_hour, view.machines.bandwidth, view.machines.boot_time])

    with pytest.warns(loadloom.LoadloomWarning, match="no machine cost"):
        each, arrays = seen(TASKS, machines, look, "a")
    assert each == [("rack", 2.5, 100, 0.5, 30), ("rack", None, np.inf, 0, 0)]
    np.testing.assert_array_equal(arrays, [[2.5, np.nan], [100, np.inf], [30, 0]])


def test_an_edge_shows_its_data():
    tasks = [dict(id="a", work=1, output=7), dict(id="b", work=1, after="a")]
    assert seen(tasks, [dict(cores=1)], lambda _, task: (task.data_from(task.parents[0]), task.data_from(task)), "b") == (
        7,
        None,
    )


def test_a_named_resource_is_taken_wherever_cores_are():
    tasks = [{"id": "a", "work": 9, "resource.ansys": 2}, {"id": "b", "submit": 1, "work": 1, "resource.ansys": 1}]
    machines = [{"cores": 4}, {"cores": 4, "resource.ansys": 2}]

    def look(view, task):
        return (
            view.named_resources,
            task.request("ansys"),
            view.machines.capacity("ansys").tolist(),
            view.machines[1].free("ansys"),
        )

    assert seen(tasks, machines, look, "b") == (["ansys"], 1, [0, 2], 0)
    assert loadloom.simulate(tasks, machines, "easy").schedule.start.tolist() == [0, 9]
    with pytest.raises(ValueError, match="ansis"):
        seen(tasks, machines, lambda _, task: task.request("ansis"), "b")


def test_a_fork_can_be_played_under_a_policy_in_python():
    def look(view, _):
        return {live.name: end for live, (_, end, _) in view.predict(lambda task, machines: 0).items()}

    assert seen(TASKS, [dict(cores=4)], look, "b") == {"a": 100, "b": 120}
    with pytest.raises(ZeroDivisionError):
        seen(TASKS, [dict(cores=4)], lambda view, _: view.predict(lambda task, machines: 1 // 0), "b")


def test_a_policy_preempts_resumes_and_moves():
    class Restless(loadloom.Policy):
        def __init__(self):
            self.steps, self.saw = None, []

        def on_ready(self, task, view):
            self.steps = self.steps or self.script(task, view)

        def script(self, task, view):
            yield from (loadloom.Start(task, 0), loadloom.WakeAt(10), None, loadloom.Preempt(task))
            self.saw = [
                view.preemption,
                view.resume_cost,
                task.time_run,
                task.estimate_left,
                task.preemptions,
                task.suspended_on,
            ]
            yield from (loadloom.Resume(task), loadloom.WakeAt(25), None)
            assert task.can_be_preempted
            yield from (None, loadloom.Move(task, 1))

        def decide(self, view):
            return next(self.steps, None)

    policy, machines = Restless(), [dict(cores=1), dict(cores=1, speed=4)]
    run = loadloom.simulate([dict(work=100)], machines, policy, preemption="checkpoint", resume_cost=5)
    assert policy.saw == ["checkpoint", 5, 10, 90, 1, None] and run.metrics["preemptions"] == 2
    # It has done 20 when it is moved at 25 s, and the other 80 take 20 s after 5 s to resume.
    assert run.schedule.state.tolist() == ["preempted", "preempted", "finished"] and run.metrics[
        "makespan"
    ] == pytest.approx(50)


def test_a_sweep_takes_the_preemption_as_an_axis():
    tasks = [dict(work=100), dict(submit=10, work=20)]
    runs = loadloom.sweep(tasks, [dict(cores=1)], "srpt", preemption=["none", "suspend"], seeds=1).runs
    assert dict(zip(runs.preemption, runs.mean_response, strict=True)) == pytest.approx({"none": 105, "suspend": 70})


def test_a_node_does_not_suit_a_replica_while_another_has_fewer(tmp_path):
    nodes = [{"kind": "Node", "metadata": {"name": name}, "status": {"allocatable": {"cpu": 4, "pods": 9}}} for name in "ab"]

    def replica(name, second):
        metadata = {
            "name": name,
            "creationTimestamp": f"1970-01-01T00:00:0{second}Z",
            "ownerReferences": [{"kind": "ReplicaSet"}],
        }
        return {"kind": "Pod", "metadata": metadata, "spec": {"restartPolicy": "Always"}}

    dump = tmp_path / "dump.json"
    dump.write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": [*nodes, replica("p", 0), replica("q", 1)]}))

    def look(view, task):
        return view.machines.suits(task).tolist(), view.machines[0].suits(task)

    assert seen(dump, None, look, "default/q") == ([False, True], False)
    assert seen(dump, None, look, "default/q", pack_replicas=True) == ([True, True], True)
