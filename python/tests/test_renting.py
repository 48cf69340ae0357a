"""Rented machines and sites under Python's policies."""

import loadloom
import pytest

TYPES = [
    {"name": "vm", "count": 2, "cores": 1, "rented": True, "price_per_hour": 3600, "boot_time": 10, "billing_period": 25}
]


class OneEach(loadloom.Policy):
    def __init__(self):
        self.waiting, self.next, self.heard = [], [], []

    def on_ready(self, task, view):
        self.waiting.append(task)

    def on_rented(self, machine, view):
        self.heard.append((machine.rented_since, machine.paid_until, machine.bill(30), machine.can_be_rented))
        self.next.append(loadloom.Enqueue(self.waiting.pop(0), machine))

    def on_ended(self, task, view):
        self.next.append(loadloom.Release(task.placement.machines[0]))

    def decide(self, view):
        if self.next:
            return self.next.pop(0)
        return loadloom.Rent(view.for_rent[0]) if self.waiting and view.for_rent else None


def test_a_policy_rents_and_releases():
    policy = OneEach()
    run = loadloom.simulate([{"work": 5}, {"work": 20}, {"work": 1}], TYPES, policy)
    run.check()
    assert policy.heard == [(0, 25, 50, False), (0, 25, 50, False), (15, 40, 50, False)]
    assert (run.metrics["cost"], run.metrics["rentals"]) == (100, 3)
    assert list(run.by("machine")["billed_seconds"]) == [50, 50]


def test_an_autoscaler_rents_for_a_function():
    def first(task, machines):
        return machines.has_room(task).argmax()

    with pytest.warns(loadloom.LoadloomWarning, match="the deadline of 15.0 s was missed"):
        metrics = loadloom.simulate([{"work": 5}] * 2, TYPES, first, autoscaler="karpenter", deadline=15).metrics
    assert (metrics["makespan"], metrics["rentals"], metrics["deadline_miss_rate"]) == (16, 2, 1)


def test_a_policy_sees_sites_and_their_prices():
    cluster = [
        {"cores": 1, "site": "a", "electricity_price": "0=1 10=3"},
        {"cores": 1, "site": "b"},
        {"role": "link", "site": "a", "to_site": "b", "price_per_gib": 2},
    ]
    seen = []

    def last(task, machines):
        seen.extend((it.site, it.electricity_price(0, 20), task.transfer_cost(it)) for it in machines)
        return 1

    metrics = loadloom.simulate([{"work": 1, "input_size": 512, "input_site": "a"}], cluster, last).metrics
    assert seen == [("a", 2, 0), ("b", None, 1)]
    assert metrics["data_cost"] == pytest.approx(1)
