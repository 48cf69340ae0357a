from collections.abc import Iterator, Sequence
from typing import Any, Literal, Self, SupportsIndex, TypeAlias, final

import numpy as np
from numpy.typing import NDArray
from typing_extensions import disjoint_base

from ._calls import Source
from ._inputs import Frame
from ._policy import AnyPolicy, PythonPolicy

_Resource: TypeAlias = Literal["cores", "memory", "io", "gpus"] | str
_Sharing: TypeAlias = Literal["space", "time"]
_QueueQuestion: TypeAlias = tuple[NDArray[np.float32], NDArray[np.float32], tuple[str, ...], float]
_Question: TypeAlias = tuple[NDArray[np.float32], NDArray[np.float32], NDArray[np.bool_], str, float]

VERSION: str
TASK_FEATURES: list[str]
MACHINE_FEATURES: list[str]
JOB_FEATURES: list[str]
CLUSTER_FEATURES: list[str]

@final
class Task:
    """What is known of a task. Tasks can be kept, hashed, and compared in file order. Times are on `View.now`'s clock."""

    @property
    def index(self) -> int:
        """Its position in the input, from 0."""
    @property
    def name(self) -> str:
        """Its `id` in the workload."""
    @property
    def job(self) -> str | None: ...
    @property
    def kind(self) -> str | None: ...
    @property
    def user(self) -> str | None: ...
    @property
    def submit(self) -> float: ...
    @property
    def ready(self) -> float | None:
        """When it first became ready, once it has."""
    @property
    def start(self) -> float | None:
        """When it took its place on its machines, once it has."""
    @property
    def state(self) -> Literal["finished", "failed", "rejected"] | None:
        """How it ended, once it has."""
    @property
    def estimate(self) -> float:
        """Its expected run time at speed 1."""
    @property
    def work(self) -> float | None:
        """Its true run time at speed 1, once it has finished."""
    @property
    def budget(self) -> float | None:
        """The money that its job may cost."""
    @property
    def input_size(self) -> float:
        """The MiB that it reads from a site's storage before it starts."""
    @property
    def input_site(self) -> str | None: ...
    def transfer_cost(self, machine: SupportsIndex) -> float:
        """What it would cost to send its input and its placed parents' data there."""
    @property
    def deadline(self) -> float | None:
        """The time by which it should end."""
    @property
    def priority(self) -> float: ...
    @property
    def pinned(self) -> Machine | None:
        """The machine that its `machine` column names."""
    @property
    def placement(self) -> Placement | None:
        """Where it is queued, runs or ran."""
    @property
    def parents(self) -> list[Task]: ...
    @property
    def children(self) -> list[Task]: ...
    @property
    def expected_end(self) -> float | None:
        """While it holds its request: its start plus its expected run time there. That may be in the past."""
    @property
    def estimate_left(self) -> float:
        """What is left of its estimate, at speed 1. Never below 0."""
    @property
    def time_run(self) -> float:
        """The seconds that it has run so far, until it is over. Those that it has to do again count too."""
    @property
    def preemptions(self) -> int:
        """How often it has been preempted or moved."""
    @property
    def can_be_preempted(self) -> bool:
        """Whether the cluster and the task allow that, and the task has begun to run."""
    @property
    def suspended_on(self) -> Placement | None:
        """Where it waits, while it is suspended."""
    def data_from(self, parent: Task) -> float | None:
        """The MiB that it gets from `parent`, if that is one of its parents."""
    def request(self, resource: _Resource) -> float:
        """What it asks for, over all its machines."""
    def used(self, resource: _Resource) -> float | None:
        """What it truly used, once it has finished."""
    def estimate_on(self, machine: SupportsIndex) -> float:
        """Its expected run time, alone, on a machine."""
    def transfer_time(self, machine: SupportsIndex) -> float:
        """How long its parents' data would take to reach a machine, if no other data were in the way."""
    def __lt__(self, other: Task, /) -> bool: ...
    def __le__(self, other: Task, /) -> bool: ...
    def __gt__(self, other: Task, /) -> bool: ...
    def __ge__(self, other: Task, /) -> bool: ...
    def __eq__(self, other: object, /) -> bool: ...
    def __hash__(self) -> int: ...

@final
class Machine:
    """What is known of a machine. It can index an array, and its index can stand for it."""

    @property
    def index(self) -> int:
        """Its position in the cluster, from 0."""
    @property
    def name(self) -> str: ...
    @property
    def speed(self) -> float: ...
    @property
    def sharing(self) -> _Sharing: ...
    @property
    def is_switchable(self) -> bool:
        """Whether `SetSharing` may change its sharing while it is idle."""
    @property
    def is_up(self) -> bool:
        """Whether it takes tasks: it has joined, and has not left or failed."""
    @property
    def power(self) -> Literal["on", "booting", "off"]: ...
    @property
    def running(self) -> int:
        """How many tasks run on it."""
    @property
    def queued(self) -> int:
        """How many tasks have been sent to it and wait."""
    @property
    def connections(self) -> int:
        """How many tasks run or wait on it, as stale as `load`."""
    @property
    def tasks(self) -> list[Task]:
        """The tasks that run or wait on it, in file order. Those that wait have no `start`."""
    @property
    def host(self) -> str | None:
        """The name of its host, if it is a VM and has one now."""
    @property
    def on_host(self) -> Host | None:
        """That host."""
    @property
    def is_for_rent(self) -> bool:
        """Whether it exists only while it is rented."""
    @property
    def can_be_rented(self) -> bool:
        """Whether `Rent` is possible for it now."""
    @property
    def rented_since(self) -> float | None:
        """When it was rented, while it is."""
    @property
    def paid_until(self) -> float | None:
        """Until when it can be kept at no further cost, while it is rented."""
    @property
    def eviction_mtbf(self) -> float | None:
        """The mean seconds to a notice of eviction, if it is a spot machine."""
    @property
    def eviction(self) -> float | None:
        """When it will be evicted, once it has had notice."""
    @property
    def site(self) -> str | None:
        """The name of its site."""
    def bill(self, seconds: float) -> float | None:
        """What a lease of this length costs, if it is for rent."""
    def electricity_price(self, start: float, end: float) -> float | None:
        """The mean price of a kWh there, if that is known."""
    def carbon_intensity(self, start: float, end: float) -> float | None:
        """The mean grams of CO2 in a kWh there, if that is known."""
    @property
    def migrating_to(self) -> Host | None: ...
    @property
    def speeds(self) -> list[float]:
        """Its full speed, and then that of each lower level. A VM has no levels of its own."""
    @property
    def level(self) -> int:
        """The position among `speeds` at which it runs."""
    @property
    def busy_cores(self) -> float:
        """Its cores that are in use or waited for, up to those that it has."""
    @property
    def price_per_hour(self) -> float | None: ...
    @property
    def bandwidth(self) -> float:
        """The MiB/s of its network link; infinite if there is no limit."""
    @property
    def latency(self) -> float:
        """The seconds before data begins to flow over that link."""
    @property
    def boot_time(self) -> float:
        """The seconds from off to usable."""
    def free_at(self, resource: _Resource, time: float) -> float:
        """How much will be free at `time`, if its running tasks end when they are expected to and no other starts."""
    def capacity(self, resource: _Resource) -> float:
        """How much it has; infinite if there is no limit."""
    def free(self, resource: _Resource) -> float:
        """How much no running task has asked for."""
    def load(self, resource: _Resource) -> float:
        """What is in use or waits for it, over its capacity. With a `monitor_period`, as of its last report."""
    def watts(self, used: float) -> float | None:
        """What it draws at a use from 0 to 1, if the cluster says."""
    def allows(self, task: Task) -> bool:
        """Whether the task's partition, selectors and tolerations let it run here."""
    def can_hold(self, task: Task) -> bool:
        """Whether it allows the task and could run all of it if it had no other, and so may be sent it."""
    def has_room(self, task: Task) -> bool:
        """Whether it allows the task, and the whole of the task's request is free on it now."""
    def suits(self, task: Task) -> bool:
        """Whether it has room for the task and, if that is a pod, the pod's rules permit it now and like it best."""
    def __index__(self) -> int: ...
    def __lt__(self, other: Machine, /) -> bool: ...
    def __le__(self, other: Machine, /) -> bool: ...
    def __gt__(self, other: Machine, /) -> bool: ...
    def __ge__(self, other: Machine, /) -> bool: ...
    def __eq__(self, other: object, /) -> bool: ...
    def __hash__(self) -> int: ...

@final
class Machines:
    """The machines, in file order. What `Machine` gives for one, this gives for all, as a new array."""

    @property
    def speed(self) -> NDArray[np.float64]: ...
    @property
    def is_up(self) -> NDArray[np.bool_]: ...
    @property
    def running(self) -> NDArray[np.int64]: ...
    @property
    def queued(self) -> NDArray[np.int64]: ...
    @property
    def connections(self) -> NDArray[np.int64]: ...
    @property
    def price_per_hour(self) -> NDArray[np.float64]:
        """NaN for a machine that has no price."""
    @property
    def bandwidth(self) -> NDArray[np.float64]: ...
    @property
    def boot_time(self) -> NDArray[np.float64]: ...
    def free_at(self, resource: _Resource, time: float) -> NDArray[np.float64]: ...
    def capacity(self, resource: _Resource) -> NDArray[np.float64]: ...
    def free(self, resource: _Resource) -> NDArray[np.float64]: ...
    def load(self, resource: _Resource) -> NDArray[np.float64]: ...
    def allows(self, task: Task) -> NDArray[np.bool_]: ...
    def can_hold(self, task: Task) -> NDArray[np.bool_]: ...
    def has_room(self, task: Task) -> NDArray[np.bool_]: ...
    def suits(self, task: Task) -> NDArray[np.bool_]: ...
    def estimate(self, task: Task) -> NDArray[np.float64]:
        """The task's expected run time, alone, on each."""
    def transfer_time(self, task: Task) -> NDArray[np.float64]:
        """How long the data of the task's parents would take to reach each."""
    @property
    def now(self) -> float:
        """The same as `View.now`."""
    @property
    def rng(self) -> np.random.Generator:
        """The same as `View.rng`."""
    def __len__(self) -> int: ...
    def __getitem__(self, index: SupportsIndex, /) -> Machine: ...
    def __iter__(self) -> Iterator[Machine]: ...

@final
class View:
    """The state of the run, read-only. It answers only while the run calls the policy."""

    @property
    def now(self) -> float:
        """The time in seconds. The run's clock starts within a second of the first submit."""
    @property
    def machines(self) -> Machines: ...
    @property
    def preemption(self) -> Literal["none", "suspend", "checkpoint", "requeue"]:
        """What becomes of a task that is preempted."""
    @property
    def resume_cost(self) -> float:
        """The seconds for which a task holds its request before it goes on from a checkpoint."""
    @property
    def rng(self) -> np.random.Generator:
        """Random numbers that follow from the run's seed."""
    @property
    def tasks(self) -> list[Task]:
        """The tasks that have been submitted and are not over, in file order."""
    @property
    def hosts(self) -> list[Host]:
        """All hosts, in file order; none if the machines are no VMs."""
    @property
    def for_rent(self) -> list[Machine]:
        """A machine that can be rented now, of each type that has one left."""
    @property
    def named_resources(self) -> list[str]:
        """What tasks ask for in `resource.NAME` columns. Each name is taken wherever "cores" is."""
    def earliest_start(self, task: Task) -> tuple[float, Placement] | None:
        """When and where the task's request will first be free, by the estimates. None if its machines are down."""
    def predict(self, policy: AnyPolicy) -> dict[Task, tuple[float, float, Placement]]:
        """Plays a fork of the run under a policy, by the estimates: each task's start, end and placement.

        A policy of your own sees copies of the tasks, so give a class, a function or a new object.
        """
    def place(self, task: Task, prefer: Literal["fastest", "first", "tightest"] = "fastest") -> Placement | None:
        """Where the task's request is free right now, found through an index."""

@final
class Host:
    """What is known of a host."""

    @property
    def index(self) -> int:
        """Its position among the hosts, from 0."""
    @property
    def name(self) -> str: ...
    @property
    def speeds(self) -> list[float]:
        """Its full speed, and then that of each lower level."""
    @property
    def level(self) -> int:
        """The position among `speeds` at which it runs."""
    @property
    def power(self) -> Literal["on", "booting", "off"]: ...
    @property
    def vms(self) -> list[Machine]:
        """The VMs on it, in order of arrival. One that migrates is on its source until it has arrived."""
    @property
    def is_empty(self) -> bool:
        """Whether it has no VM, and none is on its way."""
    @property
    def load(self) -> float:
        """What its VMs want of its cores, over what it has at full speed."""
    def capacity(self, resource: _Resource) -> float: ...
    def watts(self, used: float) -> float | None:
        """What it draws when on at its present level, at a use from 0 to 1, if the cluster says."""
    def can_take(self, vm: SupportsIndex) -> bool:
        """Whether the VM can be migrated to it now."""

@final
class VmLoad:
    """A VM at a round of `Consolidate`. Demands are work per second; or cores, if a host states no speed."""

    @property
    def index(self) -> int: ...
    @property
    def demand(self) -> float: ...
    @property
    def capacity(self) -> float:
        """Its demand in full use."""
    @property
    def memory(self) -> float: ...
    @property
    def history(self) -> list[float]:
        """Its demand at each of the last 30 rounds that it has seen, ending with this one."""

@final
class HostLoad:
    """A host at a round of `Consolidate`, with the VMs that it would hold after the moves so far."""

    @property
    def index(self) -> int: ...
    @property
    def demand(self) -> float: ...
    @property
    def capacity(self) -> float: ...
    @property
    def utilisation(self) -> float:
        """Its demand over its capacity."""
    @property
    def history(self) -> list[float]:
        """The utilisation that these VMs would have given it at each of the last 30 rounds, ending with this one."""
    @property
    def vms(self) -> list[VmLoad]:
        """In order of arrival. A host without any is off."""
    def watts(self, demand: float) -> float:
        """What it draws when on, at this demand; 0 if the cluster does not say."""

@final
class Placement:
    """Where a task runs: one machine, or several for a task that spans machines."""

    @property
    def machines(self) -> list[Machine]: ...
    @property
    def shares(self) -> list[float]:
        """The fraction of the task's request that each of the machines holds."""
    def __eq__(self, other: object, /) -> bool: ...

@disjoint_base
class Decision:
    """What a policy wants done. An impossible decision ends the run with a `RunError` that says why."""

@final
class Start(Decision):
    """Start a ready task now, on a machine or on a placement from `View.place`."""

    def __new__(cls, task: Task, placement: Placement | SupportsIndex) -> Self: ...

@final
class Preempt(Decision):
    """Stop a running task, as `View.preemption` says. It ends, and is then ready again."""

    def __new__(cls, task: Task) -> Self: ...

@final
class Resume(Decision):
    """Start a preempted task again where it last ran."""

    def __new__(cls, task: Task) -> Self: ...

@final
class Move(Decision):
    """Preempt a running task, and start it at once where there is room for it."""

    def __new__(cls, task: Task, placement: Placement | SupportsIndex) -> Self: ...

@final
class Enqueue(Decision):
    """Send a ready task to a machine, where it starts as soon as its data is there and it fits."""

    def __new__(cls, task: Task, machine: SupportsIndex) -> Self: ...

@final
class Prefetch(Decision):
    """Send the data of a task's parents to a machine, ahead of placing the task there."""

    def __new__(cls, task: Task, machine: SupportsIndex) -> Self: ...

@final
class Reject(Decision):
    """Give up on a ready task, and so on its descendants."""

    def __new__(cls, task: Task, reason: str) -> Self: ...

@final
class WakeAt(Decision):
    """Ask again at this later time, on the clock of `View.now`."""

    def __new__(cls, time: float) -> Self: ...

@final
class SetSharing(Decision):
    """Change the sharing of an idle machine that the cluster marks `either`."""

    def __new__(cls, machine: SupportsIndex, sharing: _Sharing) -> Self: ...

@final
class PowerOff(Decision):
    """Turn off an idle machine. It boots again when a task is placed on it."""

    def __new__(cls, machine: SupportsIndex) -> Self: ...

@final
class PowerOn(Decision):
    """Boot a machine that is off, ahead of need."""

    def __new__(cls, machine: SupportsIndex) -> Self: ...

@final
class Migrate(Decision):
    """Move a VM, with its tasks, to a host that has room for it."""

    def __new__(cls, vm: SupportsIndex, host: Host) -> Self: ...

@final
class PowerOffHost(Decision):
    """Turn off a host that has no VM. It boots again when a VM comes."""

    def __new__(cls, host: Host) -> Self: ...

@final
class Rent(Decision):
    """Rent a machine. From a policy's first such decision on, the autoscaler leaves the machines to it."""

    def __new__(cls, machine: SupportsIndex) -> Self: ...

@final
class Release(Decision):
    """Give up a rented machine. It takes no more tasks, and goes with its last."""

    def __new__(cls, machine: SupportsIndex) -> Self: ...

@final
class PowerOnHost(Decision):
    """Boot a host that is off, ahead of need."""

    def __new__(cls, host: Host) -> Self: ...

@final
class SetLevel(Decision):
    """Run a machine or a host at one of its `speeds`, given by its position there."""

    def __new__(cls, machine: SupportsIndex | Host, level: int) -> Self: ...

# The rest is for the package itself.

@final
class RunResult:
    def json(self, by: str | None = None) -> str: ...
    def text(self) -> str: ...
    def html(self) -> tuple[str, str]: ...
    def exports(self) -> list[tuple[str, str]]: ...
    def check(self) -> None: ...
    def schedule(self) -> dict[str, Any]: ...

@final
class ComparisonResult:
    def json(self) -> str: ...
    def text(self) -> str: ...
    def html(self) -> tuple[str, str]: ...
    def exports(self) -> list[tuple[str, str]]: ...
    def including(self, run: RunResult) -> ComparisonResult: ...
    def run(self, policy: str) -> RunResult: ...

@final
class SweepResult:
    def json(self) -> str: ...
    def text(self) -> str: ...
    def html(self) -> tuple[str, str]: ...
    def exports(self) -> list[tuple[str, str]]: ...
    def runs_csv(self) -> bytes: ...
    def summary_csv(self) -> bytes: ...
    def tests_csv(self, pairs: str) -> bytes: ...
    def convergence_csv(self) -> bytes: ...
    def fronts_csv(self) -> bytes: ...
    def findings_csv(self) -> bytes: ...

@final
class Replay:
    def __new__(
        cls, workload: Source, cluster: Source | None, seed: int, options: Sequence[tuple[str, bool | float | str]]
    ) -> Self: ...
    @property
    def machine_count(self) -> int: ...
    @property
    def task_count(self) -> int: ...
    def part(self, first: int, count: int) -> Replay: ...
    def with_seed(self, seed: int) -> Replay: ...
    def objective(self, name: str) -> str: ...
    def simulate(self, policy: str | None) -> RunResult: ...
    def simulate_own(self, own: PythonPolicy) -> RunResult: ...
    def compare(self, policies: Sequence[str], objective: str | None) -> ComparisonResult: ...

@final
class SearchGoal:
    def __new__(cls, objectives: Sequence[str], budget: int | None) -> Self: ...
    def objectives(self) -> list[str]: ...
    def check_search(self, method: str) -> None: ...

@final
class Assignments:
    def __new__(cls, replay: Replay, goal: SearchGoal) -> Self: ...
    def evaluate(self, flat: NDArray[np.int64]) -> dict[str, NDArray[np.float64]]: ...
    def search(self, method: str, steps: int, seed: int) -> None: ...
    def simulate(self, assignment: NDArray[np.int64]) -> RunResult: ...
    def objectives(self) -> list[str]: ...
    def tasks(self) -> list[str]: ...
    def machines(self) -> list[str]: ...
    def times(self) -> NDArray[np.float64]: ...
    def is_everything_allowed(self) -> bool: ...
    def evaluations(self) -> int: ...
    def remaining(self) -> int | None: ...
    def best(self) -> tuple[list[int], float] | None: ...
    def convergence(self) -> list[tuple[int, float]]: ...
    def front(self) -> list[tuple[list[float], list[int]]]: ...

@final
class Episode:
    def __new__(cls, replay: Replay, metric: str | None, queue: tuple[int, bool] | None = None) -> Self: ...
    def step(self, action: int | None) -> tuple[float, _Question | _QueueQuestion | RunResult]: ...

def option_keys() -> list[str]: ...
def pareto_front(points: NDArray[np.float64]) -> list[int]: ...
def hypervolume(points: NDArray[np.float64], reference: Sequence[float]) -> float: ...
def plotly() -> str: ...
def save(path: str, text: str) -> None: ...
def sweep(
    path: str, text: str | None, tables: Sequence[tuple[str, Frame]], own: Sequence[PythonPolicy], scratch: str
) -> SweepResult: ...
def run(tasks: Source, cluster: Source | None, options: dict[str, Any], program: Sequence[str]) -> RunResult: ...
def command(arguments: Sequence[str], program: Sequence[str]) -> int: ...
