"""What the tests share: one control plane, which each leaves empty."""

import atexit
import contextlib
import functools
import os
import subprocess
import unittest
from pathlib import Path

from control_plane import ENVIRONMENT, NODES, PODS, control_plane, scheduler, until

PROGRAM = Path(os.environ["LOADLOOM"]).resolve()
EVENTS, CLAIMS = (f"/api/v1/namespaces/default/{plural}" for plural in ["events", "persistentvolumeclaims"])
VOLUMES, STORAGE = "/api/v1/persistentvolumes", "/apis/storage.k8s.io/v1"
BUDGETS = "/apis/policy/v1/namespaces/default/poddisruptionbudgets"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
OTHER_PODS = "/api/v1/namespaces/other/pods"


@functools.cache
def shared_plane():
    stack = contextlib.ExitStack()
    atexit.register(stack.close)
    plane = stack.enter_context(control_plane())
    plane.call("POST", "/api/v1/namespaces", {"metadata": {"name": "other", "labels": {"team": "red"}}})
    for value in [10, 20, 1000]:
        plane.call("POST", "/apis/scheduling.k8s.io/v1/priorityclasses", {"metadata": {"name": f"p{value}"}, "value": value})
    return plane


def claim(name, size="1Gi", storage_class="late", mode="ReadWriteOnce", **spec):
    own = {"accessModes": [mode], "storageClassName": storage_class, "resources": {"requests": {"storage": size}}}
    annotations = {"pv.kubernetes.io/bind-completed": "yes"} if "volumeName" in spec else {}
    return {"metadata": {"name": name, "annotations": annotations}, "spec": own | spec}


def volume(name, size="1Gi", storage_class="late", mode="ReadWriteOnce", zone=None):
    spec = {"accessModes": [mode], "storageClassName": storage_class, "capacity": {"storage": size}}
    spec["csi"] = {"driver": "csi.example.com", "volumeHandle": name}
    if zone:
        terms = [{"matchExpressions": [{"key": "zone", "operator": "In", "values": [zone]}]}]
        spec["nodeAffinity"] = {"required": {"nodeSelectorTerms": terms}}
    return {"metadata": {"name": name}, "spec": spec}


def storage_class(name, provisioner="csi.example.com", mode="WaitForFirstConsumer", **fields):
    return {"metadata": {"name": name}, "provisioner": provisioner, "volumeBindingMode": mode} | fields


def using(*claims):
    return {"volumes": [{"name": name, "persistentVolumeClaim": {"claimName": name}} for name in claims]}


def outcome(pod):
    """The pod's node, or else its condition `PodScheduled`, or else None."""
    conditions = [own for own in pod["status"].get("conditions", []) if own["type"] == "PodScheduled"]
    return pod["spec"].get("nodeName") or next(iter(conditions), None)


class ClusterTest(unittest.TestCase):
    def setUp(self):
        self.plane = shared_plane()
        self.addCleanup(self.clear)

    def clear(self):
        storage = [f"{STORAGE}/{plural}" for plural in ["storageclasses", "csinodes", "csidrivers"]]
        for path in [
            PODS,
            OTHER_PODS,
            NODES,
            EVENTS,
            BUDGETS,
            *storage,
            f"{STORAGE}/namespaces/default/csistoragecapacities",
        ]:
            self.plane.delete(path)
        # No controller is there to lift their finalizers.
        for path in [CLAIMS, VOLUMES]:
            for name in self.plane.items(path):
                self.plane.call("PATCH", f"{path}/{name}", {"metadata": {"finalizers": None}})
            self.plane.delete(path)

    def offer(self, volumes):
        """Makes volumes, and marks them as the volume controller would."""
        self.plane.create(VOLUMES, volumes)
        for each in volumes:
            self.plane.call("PATCH", f"{VOLUMES}/{each['metadata']['name']}/status", {"status": {"phase": "Available"}})

    def scheduler(self, *arguments):
        return scheduler(self.plane, PROGRAM, *arguments)

    def command(self, *arguments, kubeconfig=None):
        """Runs `schedule-pods` to its end."""
        command = [PROGRAM, "schedule-pods", "--kubeconfig", kubeconfig or self.plane.kubeconfig, *arguments]
        return subprocess.run(command, env=ENVIRONMENT, capture_output=True, text=True, timeout=60)

    def look(self, name):
        return outcome(self.plane.call("GET", f"{PODS}/{name}"))

    def submit(self, pod):
        """Creates a pod, and returns its node or its condition once it has one."""
        self.plane.call("POST", PODS, pod)
        return until(lambda: self.look(pod["metadata"]["name"]), pause=0.005)

    def bound(self, name):
        return until(lambda: self.plane.call("GET", f"{PODS}/{name}")["spec"].get("nodeName"))

    def events(self, name):
        found = until(lambda: self.plane.items(f"{EVENTS}?fieldSelector=involvedObject.name={name}"))
        return {event["reason"]: event["message"] for event in found.values()}
