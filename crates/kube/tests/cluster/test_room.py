"""Gangs, preemption and volumes, under the manifest's own rights."""

import random
import time

from control_plane import NODES, PODS, labelled, node, pod, until
from support import BUDGETS, CLAIMS, STORAGE, VOLUMES, ClusterTest, claim, storage_class, using, volume

PLUGINS, VOLCANO = ("scheduling.x-k8s.io", "v1alpha1"), ("scheduling.volcano.sh", "v1beta1")


def member(api, name, group):
    made = pod(name, "1")
    if api == PLUGINS:
        return labelled(made, **{"scheduling.x-k8s.io/pod-group": group})
    return made | {"metadata": {"name": name, "annotations": {"scheduling.k8s.io/group-name": group}}}


class Gangs(ClusterTest):
    def define(self, api):
        self.addCleanup(self.plane.delete, self.plane.define(*api, "PodGroup", "podgroups"))

    def gang(self, api, name, size):
        group = {"apiVersion": "/".join(api), "kind": "PodGroup", "metadata": {"name": name}, "spec": {"minMember": size}}
        self.plane.call("POST", f"/apis/{group['apiVersion']}/namespaces/default/podgroups", group)
        self.plane.create(PODS, (member(api, f"{name}-{at}", name) for at in range(size)))

    def placed(self, gang):
        """How many of its pods have a node, and are not being deleted."""
        pods = [item for name, item in self.plane.items(PODS).items() if name.startswith(f"{gang}-")]
        return sum("nodeName" in item["spec"] and "deletionTimestamp" not in item["metadata"] for item in pods)

    def test_no_pod_of_a_gang_is_bound_unless_all_fit(self):
        self.define(PLUGINS)
        self.plane.create(NODES, [node("n", "2")])
        with self.scheduler():
            # It is installed while the scheduler runs.
            self.define(VOLCANO)
            for api, name in [(PLUGINS, "plugins"), (VOLCANO, "volcano")]:
                self.gang(api, name, 3)
                verdict = "its gang needs 3 pods at once, and the nodes take fewer"
                self.assertEqual(self.submit(pod(f"plain{name}", "0")), "n")
                until(lambda name=name, verdict=verdict: verdict in self.command("--dry-run").stdout.split(f"{name}-0")[1])
            self.assertEqual([self.placed("plugins"), self.placed("volcano")], [0, 0])
            self.plane.create(NODES, [node("more", "3")])
            until(lambda: self.placed("plugins") == 3)
            self.assertEqual(self.placed("volcano"), 0)
            self.plane.create(NODES, [node("last", "1")])
            until(lambda: self.placed("volcano") == 3)

    def test_after_a_crash_a_half_bound_gang_is_completed_or_given_up(self):
        self.define(PLUGINS)
        self.plane.create(NODES, [node("big", "120", pods=200)])
        self.gang(PLUGINS, "lucky", 120)
        with self.scheduler() as running:
            until(lambda: running.metric("bindings_total"), pause=0.002)
            running.process.kill()
        half = self.placed("lucky")
        # This one has lost the room for its last pod while the scheduler was away.
        self.plane.create(NODES, [node("small", "2")])
        self.gang(PLUGINS, "unlucky", 3)
        for at in range(2):
            binding = {"metadata": {"name": f"unlucky-{at}"}, "target": {"name": "small"}}
            self.plane.call("POST", f"{PODS}/unlucky-{at}/binding", binding)
        began = time.monotonic()
        with self.scheduler():
            until(lambda: (self.placed("lucky"), self.placed("unlucky")) == (120, 0), 30, pause=0.5)
            print(f"{half} of 120 were bound; settled in {time.monotonic() - began:.0f} s", end=" ... ", flush=True)
            self.assertIn("only 2 could be bound", until(lambda: self.events("unlucky-0").get("GangGivenUp")))


class Preemption(ClusterTest):
    def leaving(self):
        return {name: item for name, item in self.plane.items(PODS).items() if "deletionTimestamp" in item["metadata"]}

    def test_the_victim_is_marked_and_deleted_and_its_room_goes_to_the_nominee(self):
        self.plane.create(NODES, [node(name, "1") for name in ["a", "b", "c"]])
        guarded = labelled(pod("guarded", "1", nodeName="a"), app="db")
        others = [pod(f"at{rank}", "1", nodeName=at, priorityClassName=f"p{rank}") for at, rank in [("b", 10), ("c", 20)]]
        self.plane.create(PODS, [guarded, *others])
        budget = {"metadata": {"name": "db"}, "spec": {"minAvailable": 1, "selector": {"matchLabels": {"app": "db"}}}}
        self.plane.call("POST", BUDGETS, budget)
        self.plane.create(PODS, [pod("urgent", "1", priorityClassName="p20")])
        self.assertEqual(
            self.command("--dry-run").stdout, "default/urgent waits: it goes to b once it has preempted default/at10\n"
        )
        self.assertEqual(self.leaving(), {})
        with self.scheduler() as running:
            until(lambda: self.plane.call("GET", f"{PODS}/urgent")["status"].get("nominatedNodeName") == "b")
            [(name, victim)] = until(self.leaving).items()
            conditions = {own["type"]: own.get("reason") for own in victim["status"]["conditions"]}
            self.assertEqual((name, conditions["DisruptionTarget"]), ("at10", "PreemptionByScheduler"))
            self.assertIn("default/urgent", self.events("at10")["Preempted"])
            self.submit(pod("plain", "1"))
            self.plane.delete(f"{PODS}/at10")
            self.assertEqual(self.bound("urgent"), "b")
            # The metrics are up to a tenth of a second old.
            self.assertEqual((until(lambda: running.metric("evictions_total")), self.leaving()), (1, {}))

    def test_no_pod_of_equal_or_higher_priority_is_ever_evicted(self):
        dice, evicted = random.Random(1), 0

        def made(name, **spec):
            rank = dice.choice([{}, *({"priorityClassName": f"p{rank}"} for rank in [10, 20, 1000])])
            return pod(name, dice.choice(["1", "1", "2"]), **rank, **spec)

        self.plane.create(NODES, [node(f"n{at}", "4") for at in range(8)])
        self.plane.create(PODS, [made(f"old{at}", nodeName=f"n{at % 8}", schedulerName="other") for at in range(24)])
        with self.scheduler():
            for at in range(40):
                self.submit(made(f"new{at}"))
                new = self.plane.call("GET", f"{PODS}/new{at}")
                if new["status"].get("nominatedNodeName") and "nodeName" not in new["spec"]:
                    until(self.leaving)
                while self.leaving():
                    for name, victim in self.leaving().items():
                        self.assertLess(victim["spec"]["priority"], new["spec"]["priority"])
                        self.plane.delete(f"{PODS}/{name}")
                        evicted += 1
                self.bound(f"new{at}") if new["status"].get("nominatedNodeName") else None
                if not isinstance(self.look(f"new{at}"), str):
                    self.plane.delete(f"{PODS}/new{at}")
        self.assertGreater(evicted, 10)


class Volumes(ClusterTest):
    def complete(self, name, made):
        """Does what the volume controller would."""
        bound = claim(name, volumeName=made)
        self.plane.call("PATCH", f"{CLAIMS}/{name}", {"metadata": bound["metadata"], "spec": {"volumeName": made}})

    def test_a_claim_gets_a_volume_or_a_node_and_then_its_pod_is_bound(self):
        self.plane.create(NODES, [node(zone, zone=zone) for zone in "abc"])
        only_c = [{"matchLabelExpressions": [{"key": "zone", "values": ["c"]}]}]
        classes = [storage_class("late", "kubernetes.io/no-provisioner"), storage_class("made", allowedTopologies=only_c)]
        self.plane.create(f"{STORAGE}/storageclasses", classes)
        self.offer([volume("small", "1Gi", zone="a"), volume("large", "5Gi", zone="b")])
        with self.scheduler():
            self.assertEqual(self.submit(pod("first", **using("one")))["message"], "its claim `default/one` does not exist")
            self.plane.create(CLAIMS, [claim("one", "2Gi"), claim("two", storage_class="made")])
            self.plane.create(PODS, [pod("second", **using("two"))])
            self.assertEqual(until(lambda: self.plane.items(VOLUMES)["large"]["spec"].get("claimRef"))["name"], "one")
            selected = until(lambda: self.plane.items(CLAIMS)["two"]["metadata"].get("annotations"))
            self.assertEqual(selected, {"volume.kubernetes.io/selected-node": "c"})
            self.assertFalse(any("nodeName" in item["spec"] for item in self.plane.items(PODS).values()))
            self.offer([volume("new", storage_class="made", zone="c")])
            self.complete("one", "large")
            self.complete("two", "new")
            self.assertEqual([self.bound("first"), self.bound("second")], ["b", "c"])
