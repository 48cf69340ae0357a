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
EVENTS = "/api/v1/namespaces/default/events"


@functools.cache
def shared_plane():
    stack = contextlib.ExitStack()
    atexit.register(stack.close)
    return stack.enter_context(control_plane())


def outcome(pod):
    """The pod's node, or else its condition `PodScheduled`, or else None."""
    conditions = [own for own in pod["status"].get("conditions", []) if own["type"] == "PodScheduled"]
    return pod["spec"].get("nodeName") or next(iter(conditions), None)


class ClusterTest(unittest.TestCase):
    def setUp(self):
        self.plane = shared_plane()
        self.addCleanup(self.clear)

    def clear(self):
        for path in [PODS, NODES, EVENTS]:
            self.plane.delete(path)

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
