"""The environment in which an agent picks the next job."""

import gymnasium
import loadloom
import numpy as np
import pandas as pd
import pytest
from gymnasium.utils.env_checker import check_env
from loadloom import InputError, Recipe
from loadloom.gym import CLUSTER_FEATURES, JOB_FEATURES, QueueEnv, SchedulingEnv

LOG = Recipe(count=1000, arrival="poisson:3/min", work="exponential:2min", cores="choice:1,2,4,8")
MACHINES = [{"cores": 8, "speed": 2}, {"cores": 8}]


def play(env, act=lambda observation: 0, **reset):
    (observation, _), total, over = env.reset(**reset), 0, False
    while not over:
        observation, reward, over, _, info = env.step(act(observation))
        assert observation in env.observation_space
        total += reward
    return total, info["run"]


@pytest.mark.parametrize("backfill", [False, True])
def test_it_passes_check_env_without_a_warning(backfill):
    check_env(gymnasium.make("loadloom/Queue-v0", workload=LOG, cluster=MACHINES, backfill=backfill).unwrapped)


@pytest.mark.filterwarnings("ignore::loadloom.LoadloomWarning")
@pytest.mark.parametrize("options", [{}, {"estimate_error": 3, "load": 2}])
@pytest.mark.parametrize("backfill, policy", [(False, "fcfs"), (True, "easy")])
def test_always_the_oldest_is_fcfs_or_easy(backfill, policy, options):
    env = QueueEnv(LOG, MACHINES, backfill=backfill, window=3, **options)
    for seed in range(5):
        total, run = play(env, seed=seed)
        pd.testing.assert_frame_equal(run.schedule, env.simulate(policy).schedule)
        assert total == pytest.approx(-run.metrics["mean_bounded_slowdown"]) and run.metrics["mean_wait"] > 0


@pytest.mark.parametrize("options", [{}, {"mtbf": "1h", "mttr": 60, "failure_cost": 0}])
@pytest.mark.parametrize("backfill", [False, True])
def test_any_actions_give_a_sound_schedule(backfill, options):
    env, rng = QueueEnv(LOG, MACHINES, backfill=backfill, **options), np.random.default_rng(1)
    run = play(env, lambda observation: rng.integers(32), seed=1)[1]
    run.check()
    assert run.metrics["tasks"]["finished"] == 256


@pytest.mark.parametrize("backfill, starts", [(False, [0, 10, 15, 15]), (True, [0, 10, 15, 2])])
def test_a_picked_job_that_does_not_fit_holds_its_place(backfill, starts):
    rows = [("a", 0, 10, 3), ("wide", 1, 5, 4), ("long", 2, 30, 1), ("short", 2, 4, 1)]
    jobs = pd.DataFrame(rows, columns=["id", "submit", "work", "cores"])
    env = QueueEnv(jobs, [{"cores": 4}], window=4, period="all", backfill=backfill)
    env.reset()
    # At 1 s nothing could start, so the agent is not asked.
    observation, _, _, _, info = env.step(0)
    assert (info["jobs"], info["time"], info["action_mask"].tolist()) == (("wide", "long", "short"), 2, [1, 1, 1, 0])
    shown = pd.DataFrame(observation["jobs"], columns=JOB_FEATURES)[["wait", "estimate", "cores", "fits"]]
    assert shown.to_numpy().tolist() == [[1, 5, 4, 0], [0, 30, 1, 1], [0, 4, 1, 1], [0, 0, 0, 0]]
    assert dict(zip(CLUSTER_FEATURES, observation["cluster"])) == dict(
        cores=4, free_cores=1, free_gpus=0, running=1, queued=3
    )
    assert play(env)[1].schedule["start"].tolist() == starts


def test_the_periods_share_no_job():
    jobs = [{"id": n, "submit": 99 - n, "work": 5} for n in range(100)]

    def seen(period):
        env = QueueEnv(jobs, [{"cores": 1}], jobs=10, period=period, split=0.7)
        return {submit for seed in range(300) for submit in play(env, seed=seed)[1].schedule["submit"]}

    assert (seen("train"), seen("test")) == (set(range(70)), set(range(70, 100)))
    env = QueueEnv(jobs, [{"cores": 1}], jobs=10, period="test")
    assert play(env, options={"first": 85})[1].schedule["submit"].min() == 85
    with pytest.raises(InputError, match="from 80 to 90"):
        env.reset(options={"first": 79})


def test_a_slice_of_all_jobs_is_the_workload():
    machines = [dict(name="m", cores=2, partitions="a", bandwidth=1), dict(name="n", cores=2, partitions="b", bandwidth=1)]
    jobs = [
        {"id": "x", "work": 9, "partition": "b", "output": 3, "work.n": 4, "estimate": 1, "deadline": 2},
        {"id": "y", "work": 2, "partition": "a", "after": "x", "user": "u", "priority": 3, "used_cores": 0.5},
        {"id": "z", "work": 5, "cores": 2, "job": "j", "time_limit": 3},
    ]
    env = QueueEnv(jobs, machines, period="all")
    env.reset(seed=1)
    assert env.simulate("sjf").metrics == loadloom.simulate(jobs, machines, "sjf").metrics


@pytest.mark.parametrize("mode", ["sync", "async"])
def test_it_works_as_a_vector(mode):
    envs = gymnasium.make_vec("loadloom/Queue-v0", 2, mode, workload=LOG, cluster=MACHINES, jobs=20)
    _, info = envs.reset(seed=1)
    assert info["first"][0] != info["first"][1]
    assert np.array_equal(np.stack(envs.call("action_masks")), info["action_mask"])
    assert sum(envs.step([0, 1])[2].sum() for _ in range(45)) == 4
    envs.close()


def test_an_environment_without_a_choice_names_the_one_that_fits(tmp_path):
    lines = (f"{n} {n} 0 100 2 -1 -1 2 200 -1 1 1 1 1 1 1 -1 -1" for n in range(1, 21))
    (tmp_path / "log.swf").write_text("; MaxProcs: 4\n" + "\n".join(lines) + "\n")
    with pytest.raises(InputError, match="nothing to decide.*`QueueEnv`"):
        SchedulingEnv("log.swf")
    assert play(QueueEnv("log.swf"))[1].metrics["tasks"]["finished"] == 16
    with pytest.raises(InputError, match="nothing to decide.*`QueueEnv`"):
        SchedulingEnv([dict(work=1, cores=2)] * 3, [dict(cores=1), dict(cores=2)])
    with pytest.raises(InputError, match="nothing to decide.*`SchedulingEnv`"):
        QueueEnv([dict(submit=10 * n, work=1) for n in range(50)], MACHINES)


def test_slices_that_seldom_offer_a_choice_or_outlast_no_warm_up_are_pointed_out():
    jobs = [{"submit": 0 if n < 3 else 100 * n, "work": 10} for n in range(500)]
    with pytest.warns(loadloom.LoadloomWarning, match="a choice in only 1 of 20 slices"):
        QueueEnv(jobs, [{"cores": 1}], jobs=10)
    with pytest.raises(InputError, match="warm-up leaves no task to measure in a part of 10 tasks"):
        QueueEnv(jobs, [{"cores": 1}], jobs=10, warm_up="1h")
    with pytest.raises(TypeError, match="did you mean `window`"):
        QueueEnv(jobs, [{"cores": 1}], windows=3)
