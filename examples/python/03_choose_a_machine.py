"""The short form of a policy: a function from a task and the machines to a choice."""

import loadloom
import numpy as np


def soonest_done(task: loadloom.Task, machines: loadloom.Machines) -> np.intp:
    """The machine on which the task takes least time, counting the load that is there."""
    seconds = machines.estimate(task) * (1 + machines.load("cores"))
    return np.where(machines.can_hold(task), seconds, np.inf).argmin()


tasks = loadloom.Recipe(count=5000, arrival="poisson:15/min", work="exponential:2min")
cluster = loadloom.Recipe(count=12, cores="choice:2,4,8", speed="uniform:0.5,2", sharing="time")
print(loadloom.compare(tasks, cluster, [soonest_done, "round-robin", "least-connections"], objective="mean_response"))
