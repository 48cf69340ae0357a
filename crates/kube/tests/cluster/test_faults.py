"""100 nodes and 1,000 pods, through all that goes wrong in a cluster."""

import collections
import random
import signal

from control_plane import NODES, PODS, node, pod, until
from support import ClusterTest, outcome

MILLIS, MEBIBYTES, SLOTS = 4000, 8192, 12


def needs(item):
    main = item["spec"]["containers"][0]
    cpu, memory = (main["resources"]["requests"][name] for name in ["cpu", "memory"])
    millis = int(cpu[:-1]) if cpu.endswith("m") else 1000 * int(cpu)
    mebibytes = int(memory[:-2]) * (1024 if memory.endswith("Gi") else 1)
    return collections.Counter(cpu=millis, memory=mebibytes, pods=1, port=len(main.get("ports", [])))


class Faults(ClusterTest):
    def make(self, count, **spec):
        for _ in range(count):
            self.serial += 1
            made = pod(
                f"p{self.serial}", self.dice.choice(["100m", "250m", "500m", "1"]), self.dice.choice(["256Mi", "1Gi"])
            )
            made["spec"] |= spec | ({"nodeSelector": {"zone": self.dice.choice("ab")}} if self.serial % 4 == 0 else {})
            if self.serial % 10 == 0:
                made["spec"]["containers"][0]["ports"] = [{"containerPort": 80, "hostPort": 80}]
            yield made

    def is_settled(self):
        """Whether no pending pod fits anywhere. It fails at once if a node is overcommitted."""
        nodes, pods = self.plane.items(NODES), self.plane.items(PODS).values()
        limit = collections.Counter(cpu=MILLIS, memory=MEBIBYTES, pods=SLOTS, port=1)
        held = collections.defaultdict(collections.Counter)

        def allows(name, item):
            return item["spec"].get("nodeSelector", {}).items() <= nodes[name]["metadata"]["labels"].items()

        for item in pods:
            if name := item["spec"].get("nodeName"):
                held[name] += needs(item)
                self.assertTrue(held[name] <= limit and (name not in nodes or allows(name, item)), f"{name}: {held[name]}")
                self.assertFalse(name in self.gone and item["metadata"]["name"] not in self.gone[name], f"{name} is gone")
        self.pending = [item for item in pods if "nodeName" not in item["spec"]]
        fits = (held[name] + needs(item) <= limit and allows(name, item) for item in self.pending for name in nodes)
        return not any(fits)

    def remove(self, pods, nodes):
        """Deletes some of each. No pod may join those nodes afterwards, so this is for when nothing is being bound."""
        for name in self.dice.sample(sorted(self.plane.items(NODES)), nodes):
            self.plane.delete(f"{NODES}/{name}")
            self.gone[name] = set(self.plane.items(f"{PODS}?fieldSelector=spec.nodeName={name}"))
        for name in self.dice.sample(sorted(self.plane.items(PODS)), pods):
            self.plane.delete(f"{PODS}/{name}")

    def test_each_pod_that_fits_is_bound_and_no_node_is_overcommitted(self):
        self.dice, self.serial, self.gone = random.Random(1), 0, {}
        self.plane.create(NODES, (node(f"n{at}", "4", "8Gi", SLOTS, zone="ab"[at % 2]) for at in range(100)))
        self.plane.create(
            PODS, (pod(f"other{at}", "500m", "1Gi", nodeName=f"n{at}", schedulerName="other") for at in range(50))
        )

        # kill -9 in the middle of binding.
        self.plane.create(PODS, self.make(400))
        with self.scheduler("--policy=best-fit") as running:
            until(lambda: running.metric("bindings_total"), pause=0.005)
        self.assertFalse(self.is_settled())

        with self.scheduler("--policy=mipsm") as running:
            until(self.is_settled, pause=0.5)

            # The API server dies in the middle of binding.
            before = running.metric("bindings_total")
            running.process.send_signal(signal.SIGSTOP)
            self.plane.create(PODS, self.make(400))
            running.process.send_signal(signal.SIGCONT)
            until(lambda: running.metric("bindings_total") > before, pause=0.005)
            self.plane.script("crash")
            until(lambda: running.get("/readyz")[0] == 503)
            self.assertGreater(until(lambda: running.metric("failed_bindings_total")), 0)
            self.plane.script("up")
            until(self.is_settled, pause=0.5)

            # Pods and nodes go while it looks on.
            self.remove(pods=50, nodes=3)
            until(lambda: running.metric("nodes") == 97)
            self.plane.create(PODS, self.make(100))
            until(self.is_settled, pause=0.5)

            # They go while it is paused and its watches are broken, and a new API server has no record of that.
            before = running.metric("expired_watches_total")
            running.process.send_signal(signal.SIGSTOP)
            self.plane.script("crash")
            self.plane.script("up")
            self.remove(pods=50, nodes=3)
            self.plane.create(PODS, self.make(100))
            self.plane.script("crash")
            self.plane.script("up")
            running.process.send_signal(signal.SIGCONT)
            until(lambda: running.metric("expired_watches_total") >= before + 2)
            until(self.is_settled, pause=0.5)
            self.assertEqual(running.metric("nodes"), 94)

        # The cluster is full by now. A last scheduler takes over, and fills the room that comes free.
        self.assertEqual((self.serial, bool(self.pending)), (1000, True))
        with self.scheduler("--policy=kmeans", "--max-hold=1s"):
            self.remove(pods=30, nodes=0)
            until(lambda: self.is_settled() and all(map(outcome, self.pending)), pause=0.5)
