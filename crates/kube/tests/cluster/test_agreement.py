"""On seeded random clusters, the real kube-scheduler, our scheduler and a replay agree on which nodes can take a pod.

A case is a pod and a node. To ask about one node, it alone is given a resource that the pod requests, which leaves the
pod's own selectors, and so the domains of its spread, as they are. Each scheduler gets its own copy of the pod, which is
deleted before the next. The replay is `pinned` on a dump from before, with the pod added.
"""

import csv
import io
import json
import os
import random
import subprocess

from control_plane import HOSTNAME, NODES, PODS, container, labelled, node, pod, until
from support import (
    CLAIMS,
    OTHER_PODS,
    PROGRAM,
    REQUIRED,
    STORAGE,
    VOLUMES,
    ClusterTest,
    claim,
    storage_class,
    using,
    volume,
)

SEEDS, PODS_PER_SEED, NODE_COUNT = int(os.environ.get("KUBE_SEEDS", 3)), 20, 5
GPU, CORDON, NOT_READY = "nvidia.com/gpu", "node.kubernetes.io/unschedulable", "node.kubernetes.io/not-ready"
MIG, DRIVER, SELECTED = "nvidia.com/mig-1g.5gb", "csi.example.com", "volume.kubernetes.io/selected-node"
KINDS = "nodes,pods,namespaces,pvc,pv,storageclasses,csinodes,csidrivers,csistoragecapacities"
BOUND, OPEN = ["b0", "b1", "b2", "sole"], ["static", "made", "tracked"]


class Dice(random.Random):
    def one(self, *choices):
        return self.choice(choices)

    def sometimes(self, chance, fields):
        return fields if self.random() < chance else {}

    def node(self, name):
        labels = self.sometimes(0.9, {"zone": self.one("a", "b")}) | self.sometimes(0.7, {"rank": self.one("1", "5", "x")})
        labels[HOSTNAME] = name
        made = node(name, self.one("2", "3500m", "4"), self.one("2Gi", "4G", "4Gi"), self.one(2, 4, 110, 110), **labels)
        made["status"]["allocatable"] |= {f"example.com/{name}": 1} | self.sometimes(0.6, {MIG: 1})
        made["status"]["allocatable"] |= self.sometimes(0.5, {GPU: self.one(1, 2)}) | self.sometimes(
            0.7, {"ephemeral-storage": "2Gi"}
        )
        taint = {
            "key": self.one("k", "l"),
            "value": self.one("", "v"),
            "effect": self.one("NoSchedule", "NoExecute", "PreferNoSchedule"),
        }
        made["spec"] = self.sometimes(0.25, {"taints": [taint]}) | self.sometimes(0.08, {"unschedulable": True})
        if self.random() < 0.08:
            # kube-scheduler goes by the taint, which the node controller would add.
            made["status"]["conditions"][0]["status"] = "False"
            made["spec"].setdefault("taints", []).append({"key": NOT_READY, "effect": "NoSchedule"})
        return made

    def container(self, name):
        requests = self.sometimes(0.7, {"cpu": self.one("0", "0.25", "500m", "500m", "501m", "1", "1.5")})
        requests |= self.sometimes(0.5, {"memory": self.one("512Mi", "1Gi", "1073741825", "1e9", "1.5G")})
        made = container(name, **requests, **self.sometimes(0.1, {"ephemeral-storage": self.one("1Gi", "2Gi")}))
        made["resources"] |= self.sometimes(0.2, {"limits": self.one({GPU: 1}, {GPU: 2}, {MIG: 1})})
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

    def term(self):
        selector = self.one(
            {"matchLabels": {"app": self.one("x", "y")}},
            {"matchLabels": {"app": self.one("x", "y")}},
            {"matchExpressions": [{"key": "app", "operator": self.one("In", "NotIn"), "values": ["x", "z"]}]},
            {"matchExpressions": [{"key": "rev", "operator": self.one("Exists", "DoesNotExist")}]},
        )
        term = {"topologyKey": self.one("zone", "zone", "rank", HOSTNAME), "labelSelector": selector}
        term |= self.sometimes(0.15 * ("matchLabels" in selector), {"matchLabelKeys": ["rev"]})
        return self.one(*[term] * 18, {"topologyKey": "zone"}, {"topologyKey": "zone", "labelSelector": {}})

    def terms(self, chance, kind):
        red = {"namespaceSelector": {"matchLabels": {"team": "red"}}}
        namespaces = [{}, {}, {}, {"namespaces": ["other"]}, {"namespaceSelector": {}}, red]
        terms = [self.term() | self.choice(namespaces) for _ in range(self.one(1, 1, 1, 2))]
        return self.sometimes(chance, {kind: {REQUIRED: terms}})

    def spread(self):
        own = self.term() | {"maxSkew": self.one(1, 1, 2), "whenUnsatisfiable": "DoNotSchedule"}
        own |= self.sometimes(0.2, {"minDomains": self.one(2, 3)}) | self.sometimes(0.3, {"nodeTaintsPolicy": "Honor"})
        return own | self.sometimes(0.3, {"nodeAffinityPolicy": "Ignore"})

    def labels(self):
        return {"app": self.one("x", "y", "z")} | self.sometimes(0.5, {"rev": self.one("1", "2")})

    def resident(self, name, names, claims):
        spec = self.needs() if self.random() < 0.5 else {}
        spec |= {"affinity": self.terms(0.12, "podAntiAffinity")} | self.sometimes(0.4 * bool(claims), using(*claims))
        made = pod(name, nodeName=self.choice(names), schedulerName=self.one("other", "loadloom"), **spec)
        return labelled(made, **self.labels())

    def spec(self):
        terms = [{"matchExpressions": [self.expression() for _ in range(self.one(1, 1, 2))]} for _ in range(self.one(1, 2))]
        affinity = self.sometimes(0.2, {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": terms}}})
        affinity |= self.terms(0.25, "podAffinity") | self.terms(0.25, "podAntiAffinity")
        spreads = {own["topologyKey"]: own for own in [self.spread() for _ in range(self.one(0, 0, 1, 1, 2))]}
        claims = self.sample(BOUND, self.one(0, 1, 2)) + self.sample(OPEN, self.one(0, 1))
        return (
            (self.needs() if self.random() < 0.4 else {})
            | {"tolerations": [self.toleration() for _ in range(self.one(0, 1, 2))], "restartPolicy": "Always"}
            | {"affinity": affinity, "topologySpreadConstraints": list(spreads.values())}
            | self.sometimes(0.1, {"nodeSelector": {"zone": self.one("a", "b")}})
            | self.sometimes(0.4, using(*claims))
        )


class Agreement(ClusterTest):
    def make_storage(self, dice, names):
        self.plane.call(
            "POST", f"{STORAGE}/csidrivers", {"metadata": {"name": "tracked.example.com"}, "spec": {"storageCapacity": True}}
        )
        capacities = [
            {"metadata": {"name": zone}, "storageClassName": "tracked", "capacity": dice.one("1Gi", "9Gi")}
            | {"nodeTopology": {"matchLabels": {"zone": zone}}}
            for zone in "ab"
        ]
        self.plane.create(f"{STORAGE}/namespaces/default/csistoragecapacities", capacities)
        allowed = dice.sometimes(
            0.6, {"allowedTopologies": [{"matchLabelExpressions": [{"key": "rank", "values": ["1", "5"]}]}]}
        )
        classes = [
            storage_class("static", "kubernetes.io/no-provisioner"),
            storage_class("made", **allowed),
            storage_class("tracked", "tracked.example.com"),
        ]
        self.plane.create(f"{STORAGE}/storageclasses", classes)
        for name in names:
            driver = {"name": DRIVER, "nodeID": name} | dice.sometimes(0.7, {"allocatable": {"count": dice.one(1, 2)}})
            self.plane.call("POST", f"{STORAGE}/csinodes", {"metadata": {"name": name}, "spec": {"drivers": [driver]}})
        modes = {name: "ReadWriteOncePod" if name == "sole" else "ReadWriteOnce" for name in BOUND}
        bound = [volume(name, "1Gi", "", mode, dice.one(None, None, "a", "b")) for name, mode in modes.items()]
        self.offer(
            bound + [volume(f"free{at}", dice.one("1Gi", "5Gi"), "static", zone=dice.one("a", "b")) for at in range(2)]
        )
        self.plane.create(CLAIMS, [claim(name, "1Gi", "", mode, volumeName=name) for name, mode in modes.items()])

    def make_cluster(self, seed):
        dice, names = Dice(seed), [f"s{seed}-n{at}" for at in range(NODE_COUNT)]
        self.make_storage(dice, names)
        self.plane.create(NODES, [dice.node(name) for name in names])
        self.plane.create(PODS, [dice.resident(f"r{at}", names, [dice.choice(BOUND)]) for at in range(7)])
        self.plane.create(OTHER_PODS, [dice.resident(f"r{at}", names, []) for at in range(2)])
        self.plane.call("PATCH", f"{PODS}/r0/status", {"status": {"phase": dice.one("Succeeded", "Failed")}})
        self.plane.call("DELETE", f"{PODS}/r1", {"gracePeriodSeconds": 600})
        # Once a pod has gone to a node that was made last, kube-scheduler has seen all that came before.
        self.plane.create(NODES, [node(f"last{seed}", pods=1, last=str(seed))])
        self.plane.create(PODS, [pod("last", schedulerName="default-scheduler", nodeSelector={"last": str(seed)})])
        self.bound("last")
        return dice, names

    def is_chosen(self, name):
        """Whether a scheduler has chosen a node or a volume for this claim."""
        annotations = self.plane.call("GET", f"{CLAIMS}/{name}")["metadata"].get("annotations", {})
        return SELECTED in annotations or any(own["spec"].get("claimRef") for own in self.plane.items(VOLUMES).values())

    def verdict(self, made):
        """Whether the pod's scheduler finds it a node, and the pod and its own claims as the API server had them at first.

        No volume controller is there, so a pod with an open claim is never bound. It has a node once its claim has one.
        """
        name, claims = made["metadata"]["name"], []
        for source in (own["persistentVolumeClaim"] for own in made["spec"].get("volumes", []) if own["name"] in OPEN):
            claims.append(self.plane.call("POST", CLAIMS, claim(name, "2Gi", source["claimName"])))
            source["claimName"] = name
        objects = [*claims, self.plane.call("POST", PODS, made)]

        def settled():
            found = self.look(name)
            # A scheduler may see the pod before its claim.
            if isinstance(found, dict) and any(words in found["message"] for words in ["not found", "does not exist"]):
                return None
            return found or (claims and self.is_chosen(name) and "chosen")

        found = until(settled, pause=0.003)
        self.plane.delete(f"{PODS}/{name}")
        if found == "chosen" and made["spec"]["schedulerName"] != "loadloom":
            # kube-scheduler keeps the room until it next looks at the claim, and then says that it has failed.
            until(lambda: "PreBind" in self.events(name).get("FailedScheduling", ""))
        for each in claims and self.plane.items(VOLUMES).values():
            if each["spec"].get("claimRef"):
                self.plane.call("PATCH", f"{VOLUMES}/{each['metadata']['name']}", {"spec": {"claimRef": None}})
        return found, objects

    def replay(self, items):
        """Whether a replay gives the last of the items a node."""
        command = [PROGRAM, "simulate", "-", "--policy=pinned", "--check", "--schedule", self.plane.folder / "schedule.csv"]
        dump = json.dumps({"apiVersion": "v1", "kind": "List", "items": items})
        done = subprocess.run(command, input=dump, capture_output=True, text=True, timeout=60)
        self.assertEqual(done.returncode, 0, done.stderr)
        return list(csv.DictReader(io.StringIO((self.plane.folder / "schedule.csv").read_text())))[-1]["state"] == "finished"

    def test_a_node_takes_a_pod_exactly_when_kube_scheduler_finds_so(self):
        heavy = {
            "metadata": {"name": "heavy"},
            "handler": "heavy",
            "overhead": {"podFixed": {"cpu": "250m", "memory": "1Mi"}},
        }
        self.plane.call("POST", "/apis/node.k8s.io/v1/runtimeclasses", heavy)
        verdicts = []
        for seed in range(SEEDS):
            dice, names = self.make_cluster(seed)
            dump = json.loads(self.plane.kubectl("get", KINDS, "-A", "-o", "json"))["items"]
            with self.scheduler("--policy", ["best-fit", "mipsm", "kmeans", "loom"][seed % 4], "--max-hold=0"):
                for at in range(PODS_PER_SEED):
                    template = json.dumps(labelled(pod("", **dice.spec()), **dice.labels()))
                    for name in names:
                        found = {}
                        for scheduler in ["default-scheduler", "loadloom"]:
                            made = json.loads(template)
                            made["metadata"]["name"], made["spec"]["schedulerName"] = f"{scheduler}{at}-{name}", scheduler
                            made["spec"]["containers"][0]["resources"].setdefault("limits", {})[f"example.com/{name}"] = 1
                            found[scheduler], objects = self.verdict(made)
                        takes = [*(isinstance(own, str) for own in found.values()), self.replay(dump + objects)]
                        self.assertEqual(takes, [takes[0]] * 3, f"seed {seed}, pod {at}, {name}: {found} for {template}")
                        verdicts.append(takes[0])
            self.clear()
        print(f"{len(verdicts)} cases agree, in {sum(verdicts)} of them the node takes the pod", end=" ... ", flush=True)
        self.assertTrue(0.1 < sum(verdicts) / len(verdicts) < 0.75)
