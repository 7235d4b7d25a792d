"""Landmark discovery on corrupted and on larger data, and Stable-Baselines3's PPO as a second baseline.

usage: python benchmarks/playbooks.py landmarks [FIRST_SEED] | speed | scale | ppo [SEED]
"""

import sys
import tempfile
import time
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import torch

from mint_ros.games.quests.rollout import GameConfig
from mint_ros.jobs import run_jobs
from mint_ros.playbook import experiments
from mint_ros.playbook.landmarks import find_landmarks
from mint_ros.playbook.neural_agent import PPO_CONFIG, collect_early_runs
from mint_ros.playbook.ppo import REWARD_SCALE
from mint_ros.playbook.traces import Traces, read_runs

SEED_COUNT = 5
CORRUPTIONS = ("irrelevant", "flickering", "mislabelled")
CORRUPTION_SETS = {"clean": (), **{name: (name,) for name in CORRUPTIONS}, "all three": CORRUPTIONS}


def corrupt_traces(traces, rng, irrelevant=False, flickering=False, mislabelled=False):
    """Add 20 atoms that latch true in some runs, add 20 that flicker, or mislabel 3 failures among the 50 successes."""
    runs, success = np.split(traces.states.toarray() > 0, traces.starts[1:-1]), traces.success.copy()
    rates = np.geomspace(0.003, 0.5, 20)
    for index, run in enumerate(runs):
        steps = np.arange(len(run))[:, None]
        extra = [(steps > rng.integers(len(run), size=20)) & (rng.random(20) < np.linspace(0.1, 1, 20))] * irrelevant
        runs[index] = np.hstack([run, *extra, *[rng.random((len(run), 20)) < rates] * flickering])
    if mislabelled:
        for mislabelled_index, failure_index in zip(range(3), rng.choice(np.flatnonzero(~success), 3), strict=True):
            runs[mislabelled_index] = runs[failure_index]
    atoms = [*traces.atoms, *(f"noise({index})" for index in range(runs[0].shape[1] - len(traces.atoms)))]
    return Traces.from_arrays(atoms, runs, success)


def check_exact_recovery(job):
    """Return, per corruption set and possession setting, whether exactly the true subtasks were found, in order."""
    game_config, seed = job
    full_traces, is_recovered = collect_early_runs(game_config, seed)[0], {}
    correctly_labelled = full_traces.success & (np.arange(len(full_traces.success)) >= 3)
    for name, possession in product(CORRUPTION_SETS, (True, False)):
        traces = full_traces.select_atoms(replace(game_config, possession=possession).create_game().vocabulary.atoms)
        discovered = find_landmarks(
            corrupt_traces(traces, np.random.default_rng(seed), **dict.fromkeys(CORRUPTION_SETS[name], True))
        )
        objects = [[atom.partition("(")[2][:-1] for atom in item.atoms] for item in discovered]
        steps_match = (
            experiments.count_found_subtasks(
                discovered, experiments.get_true_completion_steps(game_config, full_traces), correctly_labelled
            )
            == game_config.subtasks
        )
        is_recovered[name, possession] = steps_match and objects == [
            [item] for item in game_config.create_game().subtask_objects
        ]
        if not is_recovered[name, possession]:
            print(f"  {game_config}, seed {seed}, {name}: {[item.atoms for item in discovered]}")
    return is_recovered


def benchmark_landmarks(first_seed=0):
    game_configs = GameConfig("getout", 4), GameConfig("loot", 4)
    jobs = list(
        run_jobs(check_exact_recovery, product(game_configs, range(int(first_seed), int(first_seed) + SEED_COUNT)))
    )
    for game_config, name in product(game_configs, CORRUPTION_SETS):
        rows = [job.value or sys.exit(job.error) for job in jobs if job.item[0] == game_config]
        count_with, count_without = (sum(row[name, possession] for row in rows) for possession in (True, False))
        print(f"{game_config} {name:12} {count_with} of {SEED_COUNT} with possession, {count_without} without")


def benchmark_speed():
    for game_config in GameConfig("getout", 4), GameConfig("loot", 4):
        paper_ms, exact_ms = (
            1000 * discovered.cpu_s for discovered in experiments.run_discovery_experiment(game_config, 10)[-2:]
        )
        print(
            f"{game_config}: {exact_ms:.0f} ms against the paper's {paper_ms:.0f} ms, "
            f"{paper_ms / exact_ms:.0f} times faster"
        )


def benchmark_scaling():
    with tempfile.TemporaryDirectory() as temporary_directory:
        collect_early_runs(GameConfig("loot", 4), 0)[0].write(path := Path(temporary_directory) / "runs.jsonl")
        text = path.read_text()
        for repeat_count in (1, 10):
            path.write_text(text * repeat_count)
            start_s = time.process_time()
            traces = Traces.from_runs(read_runs(path))
            read_end_s = time.process_time()
            find_landmarks(traces)
            times_s = f"read {read_end_s - start_s:.2f} s, search {time.process_time() - read_end_s:.3f} s"
            print(f"{path.stat().st_size / 1e6:.0f} MB: {times_s}")


def benchmark_ppo(seed=0):
    game_configs = GameConfig("loot", 2), GameConfig("loot", 4), *(GameConfig("getout", count) for count in (2, 3, 4))
    for job in run_jobs(partial(measure_sb3_steps, seed=int(seed)), game_configs, progress=False):
        print(job.error or f"{job.item}: {job.value} steps to 90% wins", flush=True)


def measure_sb3_steps(game_config, seed=0, max_steps=500_000):
    """Return the steps to the target win rate with the neural agent's hyperparameters, or None after `max_steps`."""
    from stable_baselines3 import PPO
    from stable_baselines3.common.logger import Logger
    from stable_baselines3.common.vec_env import DummyVecEnv

    from mint_ros.games.quests.env import QuestEnv

    game = game_config.create_game(PPO_CONFIG.num_envs, seed)

    class BatchedVecEnv(DummyVecEnv):
        def reset(self):
            return game.get_features()

        def step_wait(self):
            rewards, ended = game.step(self.actions) * REWARD_SCALE[game.name], game.episode_ended
            game.reset(ended)
            return game.get_features(), rewards, ended, [{} for _ in ended]

    env = BatchedVecEnv([lambda: QuestEnv(game_config.game, game_config.subtasks)] * PPO_CONFIG.num_envs)
    ppo_options = {
        "n_steps": PPO_CONFIG.horizon,
        "n_epochs": PPO_CONFIG.epochs,
        "batch_size": 256,
        "ent_coef": PPO_CONFIG.entropy_coefficient,
    }
    model = PPO(
        "MlpPolicy",
        env,
        PPO_CONFIG.actor_learning_rate,
        gamma=PPO_CONFIG.discount,
        gae_lambda=PPO_CONFIG.gae_lambda,
        seed=seed,
        **ppo_options,
    )
    model.set_logger(Logger(None, []))
    policies = [
        lambda game, greedy=greedy: model.predict(game.get_features(), deterministic=greedy)[0]
        for greedy in (False, True)
    ]
    target_check = experiments.TargetWinRateCheck(game_config, seed)
    while model.num_timesteps < max_steps and not target_check.check_target(model.num_timesteps, lambda: policies):
        model.learn(PPO_CONFIG.num_envs * PPO_CONFIG.horizon, reset_num_timesteps=False)
    return target_check.steps_to_target


if __name__ == "__main__":
    torch.set_num_threads(1)
    {"landmarks": benchmark_landmarks, "speed": benchmark_speed, "scale": benchmark_scaling, "ppo": benchmark_ppo}[
        sys.argv[1]
    ](*sys.argv[2:])
