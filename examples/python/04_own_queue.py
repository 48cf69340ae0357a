"""The full form of a policy, which hears events and keeps its own queue; and whether its gain is more than noise."""

import heapq

import loadloom


class SmallestArea(loadloom.Policy):
    """Starts the task with the fewest expected core-seconds first."""

    def __init__(self) -> None:
        self.waiting: list[tuple[float, loadloom.Task]] = []

    def on_ready(self, task: loadloom.Task, view: loadloom.View) -> None:
        heapq.heappush(self.waiting, (task.estimate * task.request("cores"), task))

    def decide(self, view: loadloom.View) -> loadloom.Decision | None:
        if self.waiting and (placement := view.place(self.waiting[0][1])):
            return loadloom.Start(heapq.heappop(self.waiting)[1], placement)
        return None


tasks = loadloom.Recipe(count=1000, arrival="poisson:25/h", work="lognormal:10min,1", cores="choice:1,2,8")
cluster = [{"count": 4, "cores": 8}]
print(loadloom.sweep(tasks, cluster, ["fcfs", "easy", SmallestArea], seeds=10, load=[0.8, 1.0]))
