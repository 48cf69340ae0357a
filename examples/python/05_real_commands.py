"""A policy in Python that runs real commands on this machine."""

import tempfile

import loadloom


def fewest_tasks(task: loadloom.Task, machines: loadloom.Machines) -> loadloom.Machine:
    return min(machines, key=lambda machine: machine.connections)


tasks = [{"id": f"part-{part}", "command": "sleep 0.2"} for part in range(4)]
tasks.append({"id": "join", "command": "echo done", "after": " ".join(task["id"] for task in tasks)})

with tempfile.TemporaryDirectory() as state:
    run = loadloom.run(tasks, [{"name": "half", "count": 2, "cores": 1}], fewest_tasks, state=state)
print(run.schedule)
