"""What a user of `schedule-pods` sees, under the manifest's own rights."""

import collections
import json
import os
import subprocess
import time

from control_plane import ENVIRONMENT, NODES, PODS, PREFIX, ROOT, ZONE, node, pod, until
from support import EVENTS, PROGRAM, ClusterTest


def annotated(item, **annotations):
    item["metadata"]["annotations"] = {f"loadloom/{key}": value for key, value in annotations.items()}
    return item


class Policies(ClusterTest):
    def place(self, policy):
        """How six pods of one core spread over three nodes of five."""
        self.plane.create(NODES, (node(f"n{at}", "5") for at in range(3)))
        self.plane.create(PODS, (pod(f"p{at}", "1") for at in range(6)))
        with self.scheduler("--policy", policy) as running:
            counts = collections.Counter(self.bound(f"p{at}") for at in range(6))
            self.assertIn(f"policy `{policy}` chose", self.events("p0")["Scheduled"])
            self.assertNotIn("warning", running.log.read_text())
        return sorted(counts.values())

    def test_mipsm_spreads(self):
        self.assertEqual(self.place("mipsm"), [2, 2, 2])

    def test_kmeans_packs_up_to_its_cap(self):
        self.assertEqual(self.place("kmeans"), [2, 4])

    def test_best_fit_packs(self):
        self.assertEqual(self.place("best-fit"), [1, 5])

    def test_six_replicas_go_to_six_nodes_under_every_policy_unless_they_are_to_be_packed(self):
        refusal = self.command("--policy=heft").stderr
        policies = refusal.split("use one of ")[1].strip().split(", ")
        self.assertGreater(len(policies), 15)
        self.plane.create(NODES, (node(f"n{at}", **{ZONE: "ab"[at > 0]}) for at in range(6)))
        owner = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "web", "uid": "1", "controller": True}
        replicas = [pod(f"web{at}") | {"metadata": {"name": f"web{at}", "ownerReferences": [owner]}} for at in range(6)]
        for flags, nodes in [
            *(([f"--policy={name}"], 6) for name in policies),
            (["--policy=best-fit", "--pack-replicas"], 1),
        ]:
            self.plane.create(PODS, replicas)
            with self.scheduler(*flags):
                self.assertEqual(len({self.bound(f"web{at}") for at in range(6)}), nodes, flags)
            self.plane.delete(PODS)

    def test_annotations_reach_the_policy(self):
        self.plane.create(NODES, [node("a-slow", "1"), annotated(node("b-fast", "1"), speed="3")])
        estimates = {"a": "1h", "b": "10min", "c": "30s"}
        self.plane.create(PODS, (annotated(pod(name, "1"), estimate=value) for name, value in estimates.items()))
        with self.scheduler("--policy=sjf"):
            self.assertEqual([self.bound("c"), self.bound("b")], ["b-fast", "a-slow"])
            self.submit(annotated(pod("typo", "0"), estimate="soon"))
            self.assertIn("loadloom/estimate", until(lambda: self.events("typo").get("BadAnnotation")))

    def test_measured_load_guides_mipsm(self):
        """There is no kubelet to measure, so custom resources of the same names stand in for metrics-server."""
        group = "metrics.k8s.io"
        for names in [("NodeMetrics", "nodes", "Cluster"), ("PodMetrics", "pods")]:
            self.addCleanup(self.plane.delete, self.plane.define(group, "v1beta1", *names))
        # So many nodes take longer to list than the measurements do.
        cordoned = [node(f"a{n}") | {"spec": {"unschedulable": True}} for n in range(300)]
        self.plane.create(NODES, [*cordoned, node("booked"), node("busy")])
        self.plane.create(PODS, [pod("other", "3", nodeName="booked", schedulerName="other")])
        for name, cpu in [("booked", "120000000n"), ("busy", "3500m")]:
            measured = {"apiVersion": f"{group}/v1beta1", "kind": "NodeMetrics", "metadata": {"name": name}}
            self.plane.call("POST", f"/apis/{group}/v1beta1/nodes", measured | {"usage": {"cpu": cpu, "memory": "1000Ki"}})
        with self.scheduler("--policy=mipsm") as running:
            self.assertEqual(self.submit(pod("p")), "booked")
            self.assertIn("loads come from the metrics API", running.log.read_text())


class Waiting(ClusterTest):
    def test_a_pod_is_told_why_it_waits_and_is_bound_when_that_ends(self):
        cordoned, unready = node("cordoned"), node("unready")
        cordoned["spec"]["unschedulable"] = True
        unready["status"]["conditions"][0]["status"] = "False"
        self.plane.create(NODES, [cordoned, unready, node("full")])
        self.plane.create(PODS, [pod("other", "3500m", nodeName="full", schedulerName="other")])
        with self.scheduler():
            condition = self.submit(pod("first", "4"))
            message = "0 of 3 nodes can take it: 1 with too little free cpu, 1 not ready, 1 cordoned"
            self.assertEqual(
                [condition[key] for key in ["status", "reason", "message"]], ["False", "Unschedulable", message]
            )
            self.assertEqual(self.events("first"), {"FailedScheduling": message})
            self.plane.call("PATCH", f"{PODS}/other/status", {"status": {"phase": "Succeeded"}})
            self.assertEqual(self.bound("first"), "full")
            self.submit(pod("second", "4"))
            self.plane.call("PATCH", f"{NODES}/cordoned", {"spec": {"unschedulable": False}})
            self.assertEqual(self.bound("second"), "cordoned")

    def test_gates_and_priority_decide_who_goes(self):
        self.plane.create(NODES, [node("n", "2")])
        gated = pod("a-gated", "0", schedulingGates=[{"name": "example.com/wait"}])
        self.plane.create(PODS, [gated, pod("b-plain", "2"), pod("c-urgent", "2", priorityClassName="p1000")])
        with self.scheduler():
            self.bound("c-urgent")
            self.assertEqual(until(lambda: self.look("b-plain"))["reason"], "Unschedulable")
            self.assertEqual(self.look("a-gated")["reason"], "SchedulingGated")
            # Kueue admits a pod in one step: it lifts the gate, and adds the labels and tolerations of a flavour.
            flavour = node("spot", flavour="spot") | {"spec": {"taints": [{"key": "spot", "effect": "NoSchedule"}]}}
            self.plane.create(NODES, [flavour])
            tolerations = self.plane.call("GET", f"{PODS}/a-gated")["spec"]["tolerations"] + [
                {"key": "spot", "operator": "Exists"}
            ]
            admitted = {"schedulingGates": None, "nodeSelector": {"flavour": "spot"}, "tolerations": tolerations}
            self.plane.call("PATCH", f"{PODS}/a-gated", {"spec": admitted})
            self.assertEqual(self.bound("a-gated"), "spot")

    def test_a_constraint_that_is_not_implemented_keeps_a_pod_pending(self):
        cases = {
            "attached without a claim": {"volumes": [{"name": "data", "gcePersistentDisk": {"pdName": "data"}}]},
            "resource claims": {"resourceClaims": [{"name": "gpu", "resourceClaimName": "gpu"}]},
        }
        self.plane.create(NODES, [node("n", zone="a")])
        with self.scheduler():
            for at, (words, spec) in enumerate(cases.items()):
                self.assertEqual(self.submit(pod(f"p{at}", **spec))["reason"], "Unsupported")
                self.assertIn(words, self.events(f"p{at}")["FailedScheduling"])

    def test_room_that_another_scheduler_is_making_is_left_alone(self):
        self.plane.create(NODES, [node("n", "2")])
        self.plane.create(PODS, [pod("nominee", "2", schedulerName="other")])
        self.plane.call("PATCH", f"{PODS}/nominee/status", {"status": {"nominatedNodeName": "n"}})
        with self.scheduler():
            self.assertEqual(self.submit(pod("p"))["reason"], "Unschedulable")
            self.plane.delete(f"{PODS}/nominee")
            self.bound("p")


class Operation(ClusterTest):
    def test_a_dry_run_tells_and_writes_nothing(self):
        self.plane.create(NODES, [node("n", "2")])
        self.plane.create(PODS, [pod("a", "2"), pod("b", "3"), pod("c", schedulerName="other")])
        before = self.plane.items(PODS)
        told = {own["pod"]: own for own in json.loads(self.command("--dry-run", "--json").stdout)["pods"]}
        self.assertEqual(
            {name: (own["node"], own["reason"]) for name, own in told.items()},
            {"default/a": ("n", None), "default/b": (None, "Unschedulable")},
        )
        self.assertEqual(self.command("--dry-run", "--scheduler-name=other").stdout, "default/c -> n\n")
        self.assertEqual((self.plane.items(PODS), self.plane.items(EVENTS)), (before, {}))

    def test_one_instance_leads_and_another_takes_over(self):
        self.plane.create(NODES, [node("n")])
        with self.scheduler("--lease=loadloom/leader") as first:
            until(lambda: first.metric("leader"))
            with self.scheduler("--lease=loadloom/leader") as second:
                self.assertEqual(self.submit(pod("a")), "n")
                until(lambda: first.metric("bindings_total"))
                self.assertEqual([second.metric(name) for name in ["leader", "bindings_total"]], [0, 0])
                # It gives the lease up, so this takes less than the 15 s for which a lease lasts.
                first.process.terminate()
                self.assertEqual(first.process.wait(10), 0)
                until(lambda: second.metric("leader"), 12)
                with self.scheduler("--lease=loadloom/leader") as third:
                    second.process.kill()
                    self.plane.create(PODS, [pod("b")])
                    time.sleep(5)
                    self.assertIsNone(self.look("b"))
                    self.bound("b")
                    self.assertEqual(third.get("/healthz"), (200, "ok\n"))

    def test_a_bad_start_is_explained(self):
        stranger, closed = self.plane.folder / "stranger", self.plane.folder / "missing"
        self.plane.create(NODES, [node("n")])
        config = self.plane.kubeconfig.read_text()
        account = config.split('token: "')[1].split('"')[0]
        self.plane.kubectl("create", "serviceaccount", "stranger")
        stranger.write_text(config.replace(account, self.plane.kubectl("create", "token", "stranger").strip()))
        for kubeconfig, arguments, code, words in [
            (stranger, [], 1, "grant the roles in deploy/loadloom.yaml"),
            (closed, [], 2, "missing: No such file"),
            (None, ["--context=elsewhere"], 2, "elsewhere"),
            (None, ["--lease=loadloom/other"], 1, "cannot read the lease"),
            (None, ["--policy=kmeans:features=colour"], 2, "no feature `colour`"),
        ]:
            done = self.command("--listen=127.0.0.1:0", *arguments, kubeconfig=kubeconfig)
            self.assertEqual((done.returncode, words in done.stderr), (code, True), done.stderr)

    def test_the_guide_works_and_what_kubectl_prints_is_simulated(self):
        self.plane.create(NODES, [node("a", "2", zone="a"), node("b", "2", zone="b")])
        self.plane.create(
            PODS, (annotated(pod(f"p{at}", "2", nodeSelector={"zone": "b"}), estimate="1h") for at in range(3))
        )
        folder = self.plane.folder
        (folder / "deploy").symlink_to(ROOT / "deploy")
        own = {"KUBECONFIG": f"{folder}/kubeconfig", "KUBECACHEDIR": f"{folder}/cache"}
        environment = ENVIRONMENT | own | {"PATH": f"{PROGRAM.parent}:{PREFIX}/bin:{ENVIRONMENT['PATH']}"}

        def run(line):
            return subprocess.check_output(line, shell=True, cwd=folder, env=environment, text=True)

        guide = (ROOT / "docs/kubernetes.md").read_text().splitlines()
        commands = [line for line in guide if line.startswith(("kubectl ", "loadloom "))]
        printed = "".join(map(run, commands))
        if record := os.environ.get("LOADLOOM_COMMANDS"):
            with open(f"{record}/ran", "a") as ran:
                ran.writelines(" ".join(line.split("  #")[0].split()) + "\n" for line in commands)
        self.assertIn(" -> b", printed)
        self.assertIn("These nodes can go: a.", printed)
        self.assertEqual(
            json.loads(run("loadloom simulate pods.json --cluster nodes.json --check --json"))["makespan"], 3 * 3600
        )
