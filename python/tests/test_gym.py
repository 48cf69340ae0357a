"""The Gymnasium environment."""

import os
import pickle
from concurrent.futures import ThreadPoolExecutor

import gymnasium
import loadloom
import numpy as np
import pandas as pd
import pytest
from gymnasium.utils.env_checker import check_env
from loadloom import Recipe
from loadloom.gym import MACHINE_FEATURES, TASK_FEATURES, SchedulingEnv

TASKS = Recipe(count=80, arrival="poisson:3/min", work="exponential:2min", cores="choice:1,2,4", deadline_factor=2)
MACHINES = [{"cores": 4, "speed": 2, "idle_watts": 50}, {"cores": 1, "idle_watts": 9}, {"cores": 8, "idle_watts": 70}]


def play(env, seed=1, act=lambda env: np.flatnonzero(env.action_masks())[-1]):
    """The rewards of an episode, and its run."""
    env.reset(seed=seed)
    rewards, over = [], False
    while not over:
        observation, reward, over, _, info = env.step(act(env))
        assert observation in env.observation_space
        rewards.append(reward)
    return rewards, info["run"]


def test_it_passes_check_env_without_a_warning():
    check_env(gymnasium.make("loadloom/Scheduling-v0", workload=TASKS, cluster=MACHINES).unwrapped)


def test_the_observation_and_the_reward_are_what_a_hand_works_out():
    tasks = [dict(id="a", work=12, cores=2), dict(id="b", submit=2, work=8, cores=4, deadline=30, priority=-1)]
    env = SchedulingEnv(tasks, MACHINES)
    env.reset()
    observation, reward, over, _, info = env.step(0)
    assert dict(zip(TASK_FEATURES, observation["task"])) == dict(
        estimate=8, cores=4, memory=0, io=0, gpus=0, priority=-1, age=0, time_to_deadline=30
    )
    # `a` takes half of the first machine for 6 s, which is 3 s of all of it, and 2 s have passed.
    expected = dict(speed=2, cores=4, free_cores=2, core_load=0.5, running=1, backlog=1, estimate=4)
    assert {name: value for name, value in zip(MACHINE_FEATURES, observation["machines"][0]) if value} == expected
    assert (reward, over, info["task"], info["time"], info["action_mask"].tolist()) == (-2 / 2, False, "b", 2, [1, 0, 1])
    # The second machine is too small, so `b` runs on the third: the responses are 6 and 8 s.
    _, reward, over, _, info = env.step(1)
    assert (reward, over, info["masked"], info["run"].schedule.machine[1]) == (-7 + 1, True, True, "m3")
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.step(0)


def test_the_mask_keeps_a_task_to_its_partition():
    machines = [dict(cores=1, partitions=partitions) for partitions in ("a", "b", ["a", "b"])]
    env = SchedulingEnv([dict(work=1, partition="b"), dict(work=1, partition="a")], machines)
    assert [env.reset()[1]["action_mask"].tolist(), env.step(1)[4]["action_mask"].tolist()] == [[0, 1, 1], [1, 0, 1]]


@pytest.mark.parametrize("metric", ["mean_response", "mean_wait", "mean_bounded_slowdown", "makespan"])
def test_rewards_that_accrue_add_up_to_minus_the_metric(metric):
    # The last task comes long after the others have ended, so all but its own part is paid before it.
    tasks = [dict(submit=index * 10, work=100, cores=4) for index in range(9)] + [dict(submit=5000, work=0)]
    rewards, run = play(SchedulingEnv(tasks, MACHINES, metric))
    assert sum(rewards) == pytest.approx(-run.metrics[metric]) and max(rewards) < 1e-9 and sum(rewards) < -1
    assert rewards[-1] == pytest.approx(-0.1 if metric == "mean_bounded_slowdown" else 0, abs=1e-9)


@pytest.mark.parametrize(
    "reward, key, sign",
    [
        ("energy", "energy_joules", -1),
        ("utilisation", "utilisation", 1),
        (lambda run: run.metrics["max_wait"], "max_wait", 1),
    ],
)
def test_other_rewards_come_at_the_end(reward, key, sign):
    rewards, run = play(SchedulingEnv(TASKS, MACHINES, reward))
    assert rewards == [0] * 79 + [sign * run.metrics[key]]


@pytest.mark.filterwarnings("ignore::loadloom.LoadloomWarning")
@pytest.mark.parametrize("tasks", [TASKS, [dict(work=500, submit=index) for index in range(50)]])
def test_a_seed_gives_the_run_of_simulate(tasks):
    env = SchedulingEnv(tasks, MACHINES, mtbf="1h", mttr="1min")
    expected = loadloom.simulate(
        tasks, MACHINES, lambda task, machines: np.flatnonzero(machines.can_hold(task))[-1], seed=5, mtbf="1h", mttr="1min"
    )
    pd.testing.assert_frame_equal(play(env, 5)[1].schedule, expected.schedule)
    assert not play(env, 6)[1].schedule.equals(expected.schedule)
    seeds = [[env.reset(seed=seed)[1]["seed"] for seed in (9, None, None)] for _ in range(2)]
    assert seeds[0] == seeds[1] and len({*seeds[0]}) == 3


def test_vectors_of_environments_start_their_next_episodes():
    envs = gymnasium.make_vec("loadloom/Scheduling-v0", 2, "sync", workload=TASKS, cluster=MACHINES)
    envs.reset(seed=1)
    assert sum(envs.step([0, 2])[2].sum() for _ in range(170)) == 4


def test_what_cannot_be_an_episode_is_refused():
    with pytest.raises(loadloom.InputError, match="did you mean `mean_wait`"):
        SchedulingEnv(TASKS, MACHINES, "mean_wiat")
    with pytest.raises(loadloom.InputError, match="nothing to decide"):
        SchedulingEnv([dict(work=1, cores=99)], MACHINES, lambda run: 0).reset()
    env = SchedulingEnv(TASKS, MACHINES)
    env.reset()
    with pytest.raises(IndexError, match="0 to 2"):
        env.step(3)


def test_an_episode_ends_in_another_process():
    envs = gymnasium.make_vec("loadloom/Scheduling-v0", 2, "async", workload=[{"work": 7}], cluster=[{"cores": 1}] * 2)
    envs.reset(seed=1)
    _, rewards, over, _, info = envs.step([0, 0])
    envs.close()
    assert (list(rewards), list(over), info["run"][1].metrics["makespan"]) == ([-7, -7], [True, True], 7)


def test_a_failed_task_costs_what_was_set_or_gives_a_warning():
    def last_reward(**options):
        env = SchedulingEnv([{"work": 1}, {"work": 9, "time_limit": 2}], [{"cores": 2}] * 2, enforce=True, **options)
        env = pickle.loads(pickle.dumps(env))
        env.reset(seed=1)
        return env.step(0)[1] + env.step(0)[1]

    assert last_reward(failure_cost=100) == -101
    with pytest.warns(loadloom.LoadloomWarning, match="set `failure_cost`"):
        assert last_reward() == -1


def test_an_episode_has_no_thread_and_can_move_to_another():
    env = SchedulingEnv(TASKS, MACHINES)
    rewards, _ = play(env)
    threads = len(os.listdir("/proc/self/task"))
    envs = [env, *(SchedulingEnv(TASKS, MACHINES) for _ in range(19))]
    for each in envs:
        each.reset(seed=1)
    # The thread that read the input can take a moment to go.
    assert len(os.listdir("/proc/self/task")) < threads + len(envs) / 2
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(lambda: env.step(np.flatnonzero(env.action_masks())[-1])[1]).result() == rewards[0]
