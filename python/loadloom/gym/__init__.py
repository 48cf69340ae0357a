"""Gymnasium environments. They need `pip install gymnasium`.

In `SchedulingEnv` an agent picks each task's machine, and in `QueueEnv` the job that starts next.
"""

try:
    import gymnasium
except ModuleNotFoundError as error:
    error.add_note("loadloom.gym needs Gymnasium: pip install gymnasium")
    raise

from ._queue import CLUSTER_FEATURES, JOB_FEATURES, QueueEnv
from ._scheduling import MACHINE_FEATURES, TASK_FEATURES, SchedulingEnv

__all__ = ["CLUSTER_FEATURES", "JOB_FEATURES", "MACHINE_FEATURES", "TASK_FEATURES", "QueueEnv", "SchedulingEnv"]

gymnasium.register("loadloom/Scheduling-v0", entry_point="loadloom.gym:SchedulingEnv")
gymnasium.register("loadloom/Queue-v0", entry_point="loadloom.gym:QueueEnv")
