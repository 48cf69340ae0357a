"""A real Kubernetes control plane on loopback, and Loadloom as its second scheduler. For the benchmark and the tests."""

import contextlib
import http.client
import json
import os
import re
import shutil
import socket
import ssl
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

ROOT = Path(__file__).resolve().parent.parent
PREFIX = Path(
    os.environ.get("KUBE_PREFIX") or Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "kube-cluster"
)
NODES, PODS = "/api/v1/nodes", "/api/v1/namespaces/default/pods"
HOSTNAME, ZONE = "kubernetes.io/hostname", "topology.kubernetes.io/zone"

# Nothing that is started here may find its way to another cluster, or through a proxy.
ENVIRONMENT = {
    name: value
    for name, value in os.environ.items()
    if not name.upper().endswith("_PROXY") and not name.startswith(("KUBERNETES_", "KUBECONFIG"))
}

Object = dict[str, Any]
T = TypeVar("T")


def until(probe: Callable[[], T | None], seconds: float = 60, pause: float = 0.05) -> T:
    """The first result of `probe` that counts as true."""
    deadline = time.monotonic() + seconds
    while not (result := probe()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"not within {seconds} s")
        time.sleep(pause)
    return result


def node(name: str, cpu: str = "4", memory: str = "8Gi", pods: int = 110, **labels: str) -> Object:
    status = {
        "allocatable": {"cpu": cpu, "memory": memory, "pods": pods},
        "conditions": [{"type": "Ready", "status": "True"}],
    }
    return {"metadata": {"name": name, "labels": labels}, "spec": {}, "status": status}


def container(name: str = "main", **requests: str) -> Object:
    return {"name": name, "image": "none", "resources": {"requests": requests}}


def pod(name: str, cpu: str = "100m", memory: str = "0", **spec: Any) -> Object:
    own = {"schedulerName": "loadloom", "restartPolicy": "Never", "containers": [container(cpu=cpu, memory=memory)]}
    return {"metadata": {"name": name}, "spec": own | spec}


def labelled(item: Object, **labels: str) -> Object:
    return item | {"metadata": item["metadata"] | {"labels": item["metadata"].get("labels", {}) | labels}}


def free_ports() -> int:
    """The first of three in a row, below those that connections are given."""
    for first in range(16443 + 3 * (os.getpid() % 1000), 30000, 3):
        with contextlib.ExitStack() as sockets, contextlib.suppress(OSError):
            for port in range(first, first + 3):
                sockets.enter_context(socket.socket()).bind(("127.0.0.1", port))
            return first
    raise OSError("no free ports")


class Connection(http.client.HTTPSConnection):
    """Closes when the thread that has it ends."""

    def __del__(self) -> None:
        self.close()


class ControlPlane:
    """etcd, the API server and kube-scheduler, with the manifest applied. Requests are made as the administrator."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.port, self.local = folder, free_ports(), threading.local()
        self.kubeconfig = folder / "loadloom.kubeconfig"

    def script(self, verb: str) -> None:
        environment = ENVIRONMENT | {"KUBE_BASE_PORT": str(self.port)}
        subprocess.run(
            [ROOT / ".ci/kube-cluster.sh", verb, self.folder], env=environment, stdout=subprocess.DEVNULL, check=True
        )
        vars(self.local).clear()

    def kubectl(self, *arguments: str | Path) -> str:
        own = [f"--kubeconfig={self.folder}/kubeconfig", f"--cache-dir={self.folder}/cache"]
        return subprocess.check_output([PREFIX / "bin/kubectl", *own, *arguments], env=ENVIRONMENT, text=True)

    def start(self) -> None:
        self.script("up")
        self.token = (self.folder / "tokens.csv").read_text().split(",")[0]
        self.tls = ssl.create_default_context(cafile=self.folder / "ca.crt")
        self.tls.verify_flags &= ~ssl.VERIFY_X509_STRICT
        self.kubectl("apply", "--warnings-as-errors", "-f", ROOT / "deploy/loadloom.yaml")
        account = self.kubectl("create", "token", "loadloom", "--namespace=loadloom").strip()
        self.kubeconfig.write_text((self.folder / "kubeconfig").read_text().replace(self.token, account))

    def open(self, method: str, path: str, body: Object | None = None) -> http.client.HTTPResponse:
        if not hasattr(self.local, "connection"):
            self.local.connection = Connection("127.0.0.1", self.port, context=self.tls, timeout=120)
        connection: Connection = self.local.connection
        kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": kind}
        connection.request(method, path, json.dumps(body).encode() if body else None, headers)
        response = connection.getresponse()
        if response.status >= 300:
            raise RuntimeError(f"{method} {path}: {response.read().decode()}")
        return response

    def call(self, method: str, path: str, body: Object | None = None) -> Any:
        return json.load(self.open(method, path, body))

    def create(self, path: str, objects: Iterable[Object]) -> None:
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(lambda item: self.call("POST", path, item), objects))

    def delete(self, path: str) -> None:
        self.call("DELETE", path, {"gracePeriodSeconds": 0})

    def define(self, group: str, version: str, kind: str, plural: str, scope: str = "Namespaced") -> str:
        """Adds a custom resource that takes any fields, and returns the path of its definition."""
        path, schema = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", {"type": "object"}
        metadata = {"name": f"{plural}.{group}", "annotations": {"api-approved.kubernetes.io": "unapproved"}}
        open_schema = {"openAPIV3Schema": schema | {"x-kubernetes-preserve-unknown-fields": True}}
        versions = [{"name": version, "served": True, "storage": True, "schema": open_schema}]
        spec = {"group": group, "scope": scope, "names": {"plural": plural, "kind": kind}, "versions": versions}
        self.call("POST", path, {"metadata": metadata, "spec": spec})
        self.kubectl("wait", "--for=condition=Established", "crd", f"{plural}.{group}")
        return f"{path}/{plural}.{group}"

    def items(self, path: str) -> dict[str, Object]:
        return {item["metadata"]["name"]: item for item in self.call("GET", path)["items"]}


@contextlib.contextmanager
def control_plane() -> Iterator[ControlPlane]:
    # A TemporaryDirectory removes itself when Python exits, and with it the pids of servers that are yet to be stopped.
    plane = ControlPlane(Path(tempfile.mkdtemp()))
    try:
        plane.start()
        yield plane
    finally:
        plane.script("down")
        shutil.rmtree(plane.folder)


class Scheduler:
    """`loadloom schedule-pods`, with no more rights than the manifest gives."""

    def __init__(self, process: "subprocess.Popen[bytes]", log: Path) -> None:
        self.process, self.log = process, log

    def get(self, path: str) -> tuple[int, str]:
        port = until(lambda: re.search(r"http://127\.0\.0\.1:(\d+)", self.log.read_text()))[1]
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", int(port), timeout=30)) as connection:
            connection.request("GET", path)
            response = connection.getresponse()
            return response.status, response.read().decode()

    def metric(self, name: str) -> int:
        return int(dict(line.split() for line in self.get("/metrics")[1].splitlines() if line[0] != "#")[f"loadloom_{name}"])


@contextlib.contextmanager
def scheduler(plane: ControlPlane, program: Path, *arguments: str) -> Iterator[Scheduler]:
    """Starts one, and waits until it is in sync. What it said is added to any exception."""
    with tempfile.NamedTemporaryFile(dir=plane.folder) as log:
        command: list[str | Path] = [program, "schedule-pods", "--kubeconfig", plane.kubeconfig, "--listen=127.0.0.1:0"]
        with subprocess.Popen([*command, *arguments], env=ENVIRONMENT, stderr=log) as process:
            try:
                running = Scheduler(process, Path(log.name))
                until(lambda: running.get("/readyz")[0] == 200)
                yield running
            except Exception as error:
                error.add_note(Path(log.name).read_text())
                raise
            finally:
                process.kill()
