"""simulate, compare and sweep with the built-in policies."""

import copy
import datetime
import html
import multiprocessing
import os
import pickle
import re
import threading
from pathlib import Path

import loadloom
import numpy as np
import pandas as pd
import pytest
from loadloom import InputError, LoadloomWarning, Recipe
from loadloom._options import OPTIONS

TASKS = [{"id": "a", "work": 10}, {"id": "b", "work": 10}, {"id": "c", "work": 20}]
MACHINES = [{"name": "slow", "cores": 1, "speed": 1}, {"name": "fast", "cores": 1, "speed": 2}]
STREAM = Recipe(count=300, arrival="poisson:1/min", work="exponential:10min", cores="choice:1,4")
GENERATE = "generate tasks --count 300 --arrival poisson:1/min --work exponential:10min --cores choice:1,4"


def test_the_schedule_is_a_frame():
    run = loadloom.simulate(TASKS, MACHINES, "fcfs")
    run.check()
    # `a` takes 5 s on `fast`, and `c` follows it there for 10 s.
    assert run.schedule[["id", "machine", "start", "finish"]].values.tolist() == [
        ["a", "fast", 0, 5],
        ["b", "slow", 0, 10],
        ["c", "fast", 5, 15],
    ]
    assert run.by("machine").set_index("name").tasks.to_dict() == {"slow": 1, "fast": 2}
    assert len(run.by("task")) == 3


def test_a_path_a_frame_rows_and_a_recipe_give_what_the_command_gives(command):
    command(f"{GENERATE} --seed 7 -o t.csv")
    expected = command("simulate t.csv --seed 7 --load 1.5 --mtbf 5h --retries 9 --schedule s.csv --json")
    frame = pd.read_csv("t.csv")
    for workload in ("t.csv", Path("t.csv"), frame, frame.set_index("id"), frame.to_dict("records"), STREAM):
        run = loadloom.simulate(workload, seed=7, load=1.5, mtbf=datetime.timedelta(hours=5), retries=9, enforce=False)
        assert run.metrics == expected
    written = pd.read_csv("s.csv", dtype={"id": str})
    pd.testing.assert_frame_equal(run.schedule.drop(columns="reason"), written, check_dtype=False)


def test_compare_gives_what_the_command_gives(command):
    command(f"{GENERATE} -o t.csv")
    comparison = loadloom.compare("t.csv", objective="mean_wait")
    assert comparison.metrics == command("compare t.csv --objective mean_wait --report theirs.html --json")
    assert f"{comparison}\n" == command("compare t.csv --objective mean_wait")
    assert comparison.table.index[0] == comparison.best and comparison.table.mean_wait.is_monotonic_increasing
    assert [comparison.run(name).metrics["mean_wait"] for name in comparison.table.index] == [*comparison.table.mean_wait]
    comparison.report("ours.html")
    assert Path("ours.html").read_bytes() == Path("theirs.html").read_bytes()


def test_every_flag_of_a_replay_is_an_option(command):
    def flags(name):
        return {flag.replace("-", "_") for flag in re.findall(r"^ +(?:-\w, )?--([\w-]+)", command(f"{name} --help"), re.M)}

    assert (flags("simulate") & flags("explain")) - {"cluster", "policy", "seed", "json", "help"} == {*OPTIONS}


def test_cells_of_every_type_mean_what_they_would_in_a_file():
    frame = pd.DataFrame(
        {
            "id": [1, 2, 3],
            "submit": pd.to_datetime(["2024-03-31 12:00:00.0", "2024-03-31 12:00:01.5", "2024-03-31 12:00:02.0"]),
            "work": pd.to_timedelta([60, 1e-6, 5], unit="s"),
            "after": [np.nan, 1.0, 2.0],
            "cores": pd.array([None, 2, 1], dtype="Int64"),
            "memory": np.array([1e-7, 1.234, 3e3], dtype=np.float32),
        }
    )
    schedule = loadloom.simulate(frame).schedule
    assert (schedule.finish - 1711886400).tolist() == pytest.approx([60, 60.000001, 65.000001], abs=5e-7)
    rows = [
        {"id": "#x", "work": np.int64(4), "memory": "1GiB"},
        {"id": '=é,"y"', "work": np.timedelta64(2, "m")},
        {"id": "z", "work": np.float32(0.5), "after": ["#x", '=é,"y"'], "memory": None},
    ]
    assert loadloom.simulate(rows).schedule.set_index("id").finish.to_dict() == {"#x": 4, '=é,"y"': 120, "z": 120.5}


def test_columns_can_have_other_names():
    frame, machines = pd.DataFrame({"Job Name": ["x"], "Duration": [6]}), [{"cpus": 1, "speed": 2}]
    options = dict(columns={"id": "Job Name", "work": "Duration"}, cluster_columns={"cores": "cpus"})
    assert loadloom.simulate(frame, machines, **options).schedule[["id", "finish"]].values.tolist() == [["x", 3]]
    assert loadloom.sweep(frame, machines, "fcfs", **options).runs.makespan.tolist() == [3]


@pytest.mark.parametrize(
    "arguments, error, words",
    [
        (dict(workload="nowhere.csv"), InputError, "nowhere.csv"),
        (dict(workload=[]), InputError, "workload is empty"),
        (dict(workload=[{"work": 1}, {}]), InputError, "row 1 of the workload"),
        (dict(workload=[{"job": "a\nb", "work": 1}, {"work": -2}]), InputError, "row 1 of the workload"),
        (dict(workload=[{"id": 1, "work": float("nan")}]), InputError, "row 0 of the workload"),
        (dict(workload=[{"id": 1, "wrok": 1}]), InputError, "`work`"),
        (dict(workload={"work": [1, 2]}), TypeError, "a list of dicts"),
        (dict(workload=Recipe(cuont=3)), InputError, "`count`"),
        (dict(workload=Recipe(count=[3, 4])), InputError, "sweep"),
        (dict(cluster=[{"cores": "many"}]), InputError, "row 0 of the cluster"),
        (dict(policy="fcsf"), InputError, "did you mean `fcfs`"),
        (dict(policy=3), TypeError, "no policy"),
        (dict(seed=-1), InputError, "seed"),
        (dict(lod=2), TypeError, "did you mean `load`"),
        (dict(load=-2), InputError, "load cannot be -2"),
        (dict(mtbf="soon"), InputError, "in `mtbf`"),
    ],
)
def test_bad_input_is_refused_with_its_place(arguments, error, words):
    with pytest.raises(error, match=re.escape(words)):
        loadloom.simulate(**{"workload": TASKS, **arguments})


def test_warnings_point_at_the_caller_and_nothing_is_printed(capfd):
    with pytest.warns(LoadloomWarning) as caught:
        run = loadloom.simulate([{"id": "wide", "work": 1, "cores": 9, "colour": "red"}], MACHINES)
    assert ["colour" in str(caught[0].message), "`wide` rejected" in str(caught[1].message)] == [True, True]
    assert {warning.filename for warning in caught} == {__file__}
    assert run.schedule.state[0] == "rejected" and "9 cores" in run.schedule.reason[0] and np.isnan(run.schedule.start[0])
    assert capfd.readouterr() == ("", "")


def test_a_notebook_gets_the_report_in_a_frame():
    tasks = [{"id": '"><script>alert(1)</script>', "work": 1}]
    for result in (loadloom.simulate(tasks), loadloom.compare(tasks), loadloom.sweep(tasks)):
        result.report("out.html")
        page = re.fullmatch(r'<iframe [^<>]* srcdoc="([^"<>]*)"></iframe>', result._repr_html_())[1]
        assert html.unescape(page) == Path("out.html").read_text()


def test_a_sweep_from_arguments_is_that_of_its_study_file(command):
    Path("s.toml").write_text(
        'seeds = 3\npolicies = ["fcfs", "sjf"]\n[replay]\nload = [1, 1.5]\nmtbf = ["never", "9h"]\n'
        '[[workload]]\ncount = 300\narrival = "poisson:1/min"\nwork = "exponential:10min"\ncores = "choice:1,4"\n'
    )
    expected = command("sweep s.toml --json")
    assert loadloom.sweep("s.toml").metrics == expected
    sweep = loadloom.sweep(STREAM, None, ["fcfs", "sjf"], seeds=range(1, 4), load=np.array([1, 1.5]), mtbf=[None, "9h"])
    assert sweep.metrics["results"] == expected["results"]
    assert len(sweep.runs) == 3 * 2 * 2 * 2 and {"mean", "low", "high", "verdict"} <= {*sweep.summary}


def test_a_sweep_takes_tables_by_name_and_blames_their_rows():
    clusters = {"two": MACHINES, "one": pd.DataFrame(MACHINES[:1])}
    assert loadloom.sweep(TASKS, clusters, "fcfs").runs.set_index("cluster").makespan.to_dict() == {"two": 15, "one": 40}
    with pytest.raises(InputError, match="^row 0 of the cluster `bad`"):
        loadloom.sweep(TASKS, {"bad": [{"cores": -1}]})
    with pytest.raises(InputError, match="^[^/]*did you mean `load`"):
        loadloom.sweep(TASKS, lod=[1, 2])


def test_other_threads_go_on_while_the_engine_works():
    # The reader blocks on the pipe until this thread, which needs the GIL for that, has written to it.
    os.mkfifo("pipe")
    runs = []
    thread = threading.Thread(target=lambda: runs.append(loadloom.simulate("pipe")))
    thread.start()
    Path("pipe").write_text("work\n7\n")
    thread.join()
    assert runs[0].metrics["makespan"] == 7


def both_kinds(seed):
    return loadloom.compare(STREAM, policies=["fcfs", "sjf", lambda task, machines: 0], seed=seed).metrics


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_process_can_go_on_simulating():
    expected = [both_kinds(1), both_kinds(2)]
    with multiprocessing.get_context("fork").Pool(2) as pool:
        assert pool.map_async(both_kinds, [1, 2]).get(60) == expected


def test_a_timedelta_keeps_its_unit_and_a_float32_its_digits():
    machines = [{"cores": 2}]
    assert loadloom.simulate(pd.DataFrame({"Work (min)": pd.to_timedelta(["90min"])}), machines).metrics["makespan"] == 5400
    for dtype in ("float32", "Float32"):
        tasks = pd.DataFrame({"work": 1, "cores": pd.Series([0.2] * 10, dtype=dtype)})
        assert loadloom.simulate(tasks, machines).metrics["makespan"] == 1


def test_an_id_in_a_list_is_not_parted_at_its_space():
    with pytest.raises(loadloom.InputError, match="`a b` has a space"):
        loadloom.simulate([{"id": name, "work": 1} for name in ("a b", "a", "b")] + [{"work": 1, "after": ["a b"]}])


def test_parquet_is_read(command):
    command("demo --save . --policy fcfs")
    for name in ("tasks", "machines"):
        pd.read_csv(f"{name}.csv").to_parquet(f"{name}.parquet")
    expected = loadloom.simulate("tasks.csv", "machines.csv", "easy").metrics
    assert loadloom.simulate("tasks.parquet", "machines.parquet", "easy").metrics == expected


def test_a_pickled_result_is_whole():
    def written(result):
        result.report("report.html")
        return {path: Path(path).read_text() for path in ["report.html", *result.export("exports")]}

    tasks, policies = [{"work": 3}, {"work": 5}], ["fcfs", "nsga2", lambda task, machines: 0]
    run, comparison = loadloom.simulate(tasks), loadloom.compare(tasks, None, policies)
    sweep, tables = loadloom.sweep(tasks, None, policies, seeds=2), ["runs", "summary", "convergence", "fronts", "findings"]
    twins = [pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(result)))) for result in (run, comparison, sweep)]
    for result, twin, frames in zip((run, comparison, sweep), twins, (["schedule"], ["table"], tables)):
        assert (twin.metrics, repr(twin), twin._repr_html_()) == (result.metrics, repr(result), result._repr_html_())
        assert all(getattr(twin, name).equals(getattr(result, name)) for name in frames)
        assert written(twin) == written(result) and len(pickle.dumps(twin)) < 500_000
    assert twins[0].by("machine").equals(run.by("machine")) and twins[2].tests("all").equals(sweep.tests("all"))
    for name in comparison.table.index:
        assert twins[1].run(name).schedule.equals(comparison.run(name).schedule)
        twins[1].run(name).check()
    copy.deepcopy(run).check()


def test_the_baseline_of_a_sweep_is_the_first_policy_or_the_one_given():
    def mine(task, machines):
        return 0

    for policies, baseline, expected in (
        ([mine, "easy"], None, "mine"),
        (["easy", mine], mine, "mine"),
        (["easy", mine], None, "easy"),
    ):
        assert loadloom.sweep([{"work": 1}], None, policies, baseline=baseline).metrics["baseline"] == expected


def test_an_option_without_an_effect_says_what_it_lacks():
    with pytest.warns(loadloom.LoadloomWarning, match="`right_size` has no effect without"):
        loadloom.simulate([{"work": 1, "estimate": 1}], right_size=True)


def test_none_and_false_leave_an_option_at_its_default():
    plain = loadloom.simulate(TASKS, MACHINES).metrics
    assert loadloom.simulate(TASKS, MACHINES, mtbf=False, power_off_after=np.False_, load=None).metrics == plain
    assert loadloom.run(["true"], cores=2.0, retries=None, again=None).metrics["tasks"]["finished"] == 1
    for name, value in [("cores", 1.5), ("right_size", 1), ("again", "no")]:
        with pytest.raises(loadloom.InputError, match=f"`{name}` cannot be"):
            loadloom.run(["true"], **{name: value})


def test_a_heading_that_begins_like_a_comment_is_a_heading():
    with pytest.warns(loadloom.LoadloomWarning, match="#"):
        assert loadloom.simulate(pd.DataFrame({"# of tries": [1, 2], "work": [5, 6]})).metrics["makespan"] == 6


def test_a_collected_folder_binds_a_policy_of_ones_own():
    Path("month").mkdir()
    files = {
        "collected.txt": "Since=1800000000\nUntil=1800009000",
        "cluster.txt": "ClusterName=c\nAccountingStorageEnforce=limits\nNodeName=n1 CPUs=4",
        "qos.csv": "Name,MaxJobsPU\nnormal,1",
        "jobs.csv": "JobID,Submit,Start,ElapsedRaw,NCPUS,User,QOS\n"
        "1,1800000000,1800000000,10,1,ann,normal\n2,1800000001,1800000010,10,1,ann,normal",
    }
    for name, text in files.items():
        Path("month", name).write_text(text)
    ready, held = [], []

    class Eager(loadloom.Policy):
        def on_ready(self, task, view):
            ready.append(task)

        def decide(self, view):
            return loadloom.Start(ready.pop(), view.machines[0]) if ready else None

        def on_held(self, task, view):
            held.append(task.name)

    assert (loadloom.simulate("month", policy=Eager()).metrics["max_wait"], held) == (9, ["2"])
    assert loadloom.simulate("month", policy="slurm", calibrate=True).metrics["max_wait"] >= 9
