"""Real runs, the command, and Ctrl-C."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import loadloom
import pytest

HALVES = [{"name": "left", "cores": 1}, {"name": "right", "cores": 1}]
SLEEPER = "echo $$ > pid.tmp; mv pid.tmp pid; exec sleep 60"


def wait_for(path):
    deadline = time.monotonic() + 60
    while not Path(path).exists():
        assert time.monotonic() < deadline, f"{path} did not appear"
        time.sleep(0.02)


def sleeper_is_gone():
    return not Path("/proc", Path("pid").read_text().strip()).exists()


def test_a_python_policy_drives_real_commands_and_the_same_call_resumes():
    def by_name(task, machines):
        return machines[task.name == "b"]

    tasks = [{"id": name, "command": f"echo {name} $LOADLOOM_MACHINE >> log"} for name in "ab"]
    tasks[1]["after"] = "a"
    for _ in range(2):
        run = loadloom.run(tasks, HALVES, by_name)
        assert Path("log").read_text() == "a left\nb right\n"
    assert run.metrics["policy"] == "by_name" and run.schedule.machine.tolist() == ["left", "right"]


def test_a_failed_command_is_a_warning_and_is_in_the_result():
    with pytest.warns(loadloom.LoadloomWarning, match="failed"):
        run = loadloom.run(["true", "exit 3"], cores=1, retries=1, state="elsewhere")
    assert run.schedule.state.tolist() == ["finished", "failed", "failed"] and Path("elsewhere/store.sqlite").exists()


def test_a_sweep_with_files_runs_in_parts_and_can_fail_fast():
    tasks = [
        {"id": "sum", "inputs": "*.n", "command": "cat *.n > all"},
        {"id": "write", "outputs": "{word}-{n}.n", "command": "echo {word} {n} > {word}-{n}.n"},
    ]
    each = {"word": ["a b", "$x"], "n": "1..2"}
    assert len(loadloom.run(tasks, each=each, only="write").schedule) == 4 and not Path("all").exists()
    loadloom.run(tasks, each=each)
    assert sorted(Path("all").read_text().splitlines()) == ["$x 1", "$x 2", "a b 1", "a b 2"]
    with pytest.raises(loadloom.RunError, match="stopped the run"):
        loadloom.run(["false", "touch ran"], policy="fcfs", cores=1, fail_fast=True)
    assert not Path("ran").exists()


def test_an_exception_in_a_real_run_ends_its_tasks():
    def breaks(task, machines):
        return int(task.name) - 1

    tasks = [{"id": 1, "command": SLEEPER}, {"id": 2, "command": "until [ -e pid ]; do sleep 0.05; done"}]
    with pytest.raises(ValueError, match="invalid literal"):
        loadloom.run([*tasks, {"id": "last", "after": 2, "command": "true"}], HALVES, breaks)
    assert sleeper_is_gone()


def test_the_command_runs_tasks_and_has_its_exit_codes(command):
    # A module in the present folder must not come between the command and its keepers.
    Path("signal.py").write_text("raise SystemExit(9)")
    Path("commands.txt").write_text("echo hello > out\n")
    assert command("run commands.txt --json")["tasks"]["finished"] == 1 and Path("out").read_text() == "hello\n"
    assert command("--version") == f"loadloom {loadloom.__version__}\n"
    refused = subprocess.run([sys.executable, "-P", "-m", "loadloom", "simulate"], capture_output=True, text=True)
    assert refused.returncode == 2 and "Usage: loadloom simulate" in refused.stderr


# Each of these would take minutes, and makes the file `pid` once it is under way.
TICKING = "threading.Timer(1, Path('pid').touch).start(); "
SEARCH = "loadloom.Recipe(count=2000, work='uniform:1,9'), loadloom.Recipe(count=50, cores=1), 'anneal:steps=2000000000'"


@pytest.mark.parametrize(
    "call",
    [
        f"{TICKING}loadloom.simulate({SEARCH})",
        f"{TICKING}loadloom.compare({SEARCH})",
        f"{TICKING}loadloom.sweep({SEARCH})",
        f"{TICKING}loadloom.simulate([dict(work=1)], policy=lambda task, machines: time.sleep(600))",
        f"{TICKING}loadloom.sweep([dict(work=1)], policies=lambda task, machines: time.sleep(600))",
        f"loadloom.run([{SLEEPER!r}])",
        f"loadloom.run([{SLEEPER!r}], policy=lambda task, machines: 0)",
        f"loadloom.run(['true']); {TICKING}time.sleep(600)",
    ],
)
def test_ctrl_c_raises_keyboard_interrupt_and_python_goes_on(call):
    script = (
        "import loadloom, signal, threading, time; from pathlib import Path\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        f"try: {call}\n"
        "except KeyboardInterrupt: print(loadloom.simulate([dict(work=7)]).metrics['makespan'])"
    )
    process = subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE, text=True)
    try:
        wait_for("pid")
        os.kill(process.pid, signal.SIGINT)
        assert (process.communicate(timeout=20)[0], process.returncode) == ("7.0\n", 0)
    finally:
        process.kill()
    assert SLEEPER not in call or sleeper_is_gone()
