"""Hosts, migrations and levels under Python's policies, and the parts of a consolidation."""

import subprocess
import sys

import loadloom
import pytest

HOST = {"role": "host", "cores": 2, "speed": 1000, "sharing": "time", "bandwidth": 100, "idle_watts": 100, "peak_watts": 200}
CLUSTER = [{**HOST, "name": "h1"}, {**HOST, "name": "h2"}, {"role": "vm", "name": "v", "cores": 1, "memory": 1000}]


class MoveOnce(loadloom.Policy):
    def __init__(self):
        self.next, self.heard = [], []

    def on_ready(self, task, view):
        self.next += [loadloom.Start(task, 0), loadloom.PowerOffHost(view.hosts[1]), loadloom.WakeAt(10)]

    def on_woken(self, view):
        vm, target = view.machines[0], view.hosts[1]
        assert (vm.on_host.load, target.power, target.can_take(vm)) == (0.5, "off", True)
        self.next.append(loadloom.Migrate(vm, target))

    def on_migrated(self, vm, view):
        self.heard.append((view.now, vm.host))

    def on_host_empty(self, host, view):
        self.next.append(loadloom.PowerOffHost(host))

    def decide(self, view):
        return self.next.pop(0) if self.next else None


def test_a_policy_migrates_a_vm_and_turns_hosts_off():
    policy = MoveOnce()
    metrics = loadloom.simulate([{"work": 100_000}], CLUSTER, policy).metrics
    # 1000 MiB at 50 MiB/s take 20 s, which cost the task 2 s. 150 W for 30 s and for 72 s, and 105 W for 20 s.
    assert policy.heard == [(30, "h2")]
    assert [metrics[key] for key in ["makespan", "energy_joules", "migrations"]] == pytest.approx([102, 17_400, 1])


def test_a_policy_sets_a_level():
    class Slow(loadloom.Policy):
        def on_ready(self, task, view):
            assert view.machines[0].speeds == [2, 1]
            self.next = [loadloom.SetLevel(0, 1), loadloom.Start(task, 0)]

        def decide(self, view):
            return self.next.pop() if self.next else None

    machine = {"cores": 1, "speed": 2, "idle_watts": 50, "peak_watts": 200, "frequency_levels": "1=40/60"}
    metrics = loadloom.simulate([{"work": 10}], [machine], Slow).metrics
    assert (metrics["makespan"], metrics["energy_joules"]) == pytest.approx((10, 600))


@pytest.fixture(scope="module")
def day(tmp_path_factory):
    path = tmp_path_factory.mktemp("vms") / "day.csv"
    subprocess.run([sys.executable, "-m", "loadloom", "generate", "vms", "--count", "24", "-o", path], check=True)
    return path


def figures(day, policy):
    metrics = loadloom.simulate(day, policy=policy).metrics
    return metrics["energy_joules"], metrics["migrations"]


def least_power(vm, hosts):
    return min(
        hosts, key=lambda host: round(host.watts(host.demand + vm.demand) - bool(host.vms) * host.watts(host.demand), 8)
    )


def test_parts_in_python_do_what_the_built_in_ones_do(day):
    expected = figures(day, "consolidate:detect=thr,safety=0.6")
    assert expected[1] > 50
    for parts in [
        {"detect": lambda host: host.utilisation > 0.6},
        {"select": lambda vms: min(vms, key=lambda vm: vm.memory)},
        {"place": least_power},
    ]:
        assert figures(day, loadloom.Consolidate(**{"detect": "thr", "safety": 0.6, **parts})) == pytest.approx(expected)
    assert figures(day, loadloom.Consolidate(place=lambda vm, hosts: None))[1] == 0


def test_a_part_that_fails_ends_the_run(day):
    with pytest.raises(TypeError, match="return one of the hosts"):
        figures(day, loadloom.Consolidate(place=lambda vm, hosts: 0))
    with pytest.raises(ZeroDivisionError):
        figures(day, loadloom.Consolidate(detect=lambda host: 1 / 0))
    with pytest.raises(loadloom.InputError, match="did you mean `mad`"):
        figures(day, loadloom.Consolidate(detect="madd"))
