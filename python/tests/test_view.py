"""What the view shows of machines and of what lies ahead."""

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
