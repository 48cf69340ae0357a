"""Three tasks on two machines: the figures, and who ran where."""

import loadloom

tasks = [{"id": "a", "work": 10}, {"id": "b", "work": 10}, {"id": "c", "work": 20}]
machines = [{"name": "slow", "cores": 1, "speed": 1}, {"name": "fast", "cores": 1, "speed": 2}]

run = loadloom.simulate(tasks, machines, policy="fcfs")
print(run)
print(run.schedule)
print("The last task ends after", run.metrics["makespan"], "seconds.")
