"""On seeded random nodes and pods, we find a pod schedulable exactly when the real kube-scheduler does.

Each pod is given to one scheduler, deleted, and given to the other. Half are tied to one node, so that one roomy node
cannot hide a wrong verdict on the rest.
"""

import os
import random

from control_plane import NODES, PODS, container, node, pod, until
from support import ClusterTest

SEEDS, PODS_PER_SEED, NODE_COUNT = int(os.environ.get("KUBE_SEEDS", 6)), 70, 5
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
GPU, CORDON, NOT_READY = "nvidia.com/gpu", "node.kubernetes.io/unschedulable", "node.kubernetes.io/not-ready"


class Dice(random.Random):
    def one(self, *choices):
        return self.choice(choices)

    def sometimes(self, chance, fields):
        return fields if self.random() < chance else {}

    def node(self, name):
        labels = self.sometimes(0.8, {"zone": self.one("a", "b")}) | self.sometimes(0.7, {"rank": self.one("1", "5", "x")})
        made = node(name, self.one("2", "3500m", "4"), self.one("2Gi", "4G", "4Gi"), self.one(2, 4, 110), **labels)
        made["status"]["allocatable"] |= self.sometimes(0.5, {GPU: self.one(1, 2)}) | self.sometimes(
            0.7, {"ephemeral-storage": "2Gi"}
        )
        taint = {
            "key": self.one("k", "l"),
            "value": self.one("", "v"),
            "effect": self.one("NoSchedule", "NoExecute", "PreferNoSchedule"),
        }
        made["spec"] = self.sometimes(0.35, {"taints": [taint]}) | self.sometimes(0.12, {"unschedulable": True})
        if self.random() < 0.12:
            # kube-scheduler goes by the taint, which the node controller would add.
            made["status"]["conditions"][0]["status"] = "False"
            made["spec"].setdefault("taints", []).append({"key": NOT_READY, "effect": "NoSchedule"})
        return made

    def container(self, name):
        requests = self.sometimes(0.7, {"cpu": self.one("0", "0.25", "500m", "500m", "501m", "1", "1.5")})
        requests |= self.sometimes(0.5, {"memory": self.one("512Mi", "1Gi", "1073741825", "1e9", "1.5G")})
        made = container(name, **requests, **self.sometimes(0.1, {"ephemeral-storage": self.one("1Gi", "2Gi")}))
        made["resources"] |= self.sometimes(0.12, {"limits": {GPU: self.one(1, 2)}})
        port = {"containerPort": 80, "hostPort": 80, "protocol": self.one("TCP", "TCP", "UDP")}
        port |= self.sometimes(0.4, {"hostIP": self.one("0.0.0.0", "10.0.0.1", "10.0.0.2")})
        return made | self.sometimes(0.3 * (name in ["c0", "i0"]), {"ports": [port]})

    def needs(self):
        init = [
            self.container(f"i{at}") | self.sometimes(0.5, {"restartPolicy": "Always"}) for at in range(self.one(0, 0, 1, 2))
        ]
        spec = {"containers": [self.container(f"c{at}") for at in range(self.one(1, 1, 2))], "initContainers": init}
        if self.random() < 0.08:
            spec = {"containers": [container()], "resources": {"requests": {"cpu": self.one("1", "3")}}}
        return spec | self.sometimes(0.2, {"runtimeClassName": "heavy"})

    def expression(self):
        return self.one(
            {"key": "zone", "operator": self.one("In", "NotIn"), "values": self.one(["a"], ["b", "c"])},
            {"key": self.one("zone", "rank"), "operator": self.one("Exists", "DoesNotExist")},
            {"key": "rank", "operator": self.one("Gt", "Lt"), "values": [self.one("1", "3", "5")]},
        )

    def toleration(self):
        key = self.one("k", "l", CORDON, NOT_READY)
        own = self.one({"key": key, "operator": "Exists"}, {"key": key, "value": self.one("", "v")}, {"operator": "Exists"})
        return own | self.sometimes(0.4, {"effect": self.one("NoSchedule", "NoExecute")})

    def resident(self, name, names):
        term = {"topologyKey": self.one("zone", "rank"), "labelSelector": {"matchLabels": {"app": self.one("x", "y")}}}
        term |= self.one({}, {}, {"namespaces": ["elsewhere"]}, {"namespaceSelector": {}})
        averse = self.sometimes(0.3, {"affinity": {"podAntiAffinity": {REQUIRED: [term]}}})
        return pod(name, nodeName=self.choice(names), schedulerName=self.one("other", "loadloom"), **self.needs(), **averse)

    def spec(self, names):
        terms = [
            {"matchExpressions": [self.expression() for _ in range(self.one(0, 1, 1, 2))]} for _ in range(self.one(1, 2))
        ]
        terms = terms if self.random() < 0.35 else []
        if self.random() < 0.5:
            tie = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [self.choice(names)]}]}
            terms = [term | tie for term in terms or [{}]]
        return (
            self.needs()
            | {"tolerations": [self.toleration() for _ in range(self.one(0, 1, 2))]}
            | self.sometimes(0.15, {"nodeSelector": {"zone": self.one("a", "b")}})
            | ({"affinity": {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": terms}}}} if terms else {})
        )


class Agreement(ClusterTest):
    def verdict(self, name, scheduler, labels, spec):
        made = pod(name, schedulerName=scheduler, **spec)
        made["metadata"]["labels"] = labels
        found = self.submit(made)
        self.plane.delete(f"{PODS}/{name}")
        return found

    def test_a_pod_is_schedulable_exactly_when_kube_scheduler_finds_it_so(self):
        heavy = {
            "metadata": {"name": "heavy"},
            "handler": "heavy",
            "overhead": {"podFixed": {"cpu": "250m", "memory": "1Mi"}},
        }
        self.plane.call("POST", "/apis/node.k8s.io/v1/runtimeclasses", heavy)
        verdicts = []
        for seed in range(SEEDS):
            dice, names = Dice(seed), [f"s{seed}-n{at}" for at in range(NODE_COUNT)]
            self.plane.create(NODES, [dice.node(name) for name in names])
            self.plane.create(PODS, [dice.resident(f"r{at}", names) for at in range(7)])
            self.plane.call("PATCH", f"{PODS}/r0/status", {"status": {"phase": dice.one("Succeeded", "Failed")}})
            self.plane.call("DELETE", f"{PODS}/r1", {"gracePeriodSeconds": 600})
            # Once a pod has gone to a node that was made last, kube-scheduler has seen all that came before.
            self.plane.create(NODES, [node(f"last{seed}", pods=1, last=str(seed))])
            self.plane.create(PODS, [pod("last", schedulerName="default-scheduler", nodeSelector={"last": str(seed)})])
            self.bound("last")
            with self.scheduler("--policy", ["best-fit", "mipsm", "kmeans", "loom"][seed % 4], "--max-hold=0") as running:
                for at in range(PODS_PER_SEED):
                    labels, spec = {"app": dice.one("x", "y", "z")}, dice.spec(names)
                    theirs = self.verdict(f"theirs{at}", "default-scheduler", labels, spec)
                    ours = self.verdict(f"ours{at}", "loadloom", labels, spec)
                    self.assertEqual(type(ours), type(theirs), f"seed {seed}, pod {at}: {ours} against {theirs} for {spec}")
                    verdicts.append(isinstance(ours, str))
                until(lambda: running.metric("waiting_pods") == 0)
            self.clear()
        print(f"{len(verdicts)} pods agree, {sum(verdicts)} of them schedulable", end=" ... ", flush=True)
        self.assertTrue(0.25 < sum(verdicts) / len(verdicts) < 0.75)
