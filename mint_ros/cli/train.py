"""Train UA-DQN, the neural oracle of the games.

example: mint-ros train minigrid --seeds 0 1 2 3 4 --out runs/minigrid
"""

import argparse
import functools
import signal
import sys
from datetime import datetime
from pathlib import Path

from mint_ros.cli._options import add_options, get_option_values
from mint_ros.errors import InputError
from mint_ros.learn.settings import PRESETS, TrainingConfig, load_preset


def add_arguments(parser: argparse.ArgumentParser) -> None:
    games = ("minigrid", "pacman", "pacman-pixels")
    parser.add_argument("game", nargs="?", choices=games, default="minigrid", help="(default: minigrid)")
    parser.add_argument("--preset", choices=PRESETS, default="small", help="`paper` is its Table 4 (default: small)")
    parser.add_argument("--seeds", "--seed", type=int, nargs="+", default=[0], metavar="N", help="one run per seed")
    parser.add_argument(
        "--out", type=Path, help="the output directory, with seed-N for each run (default: under runs/)"
    )
    parser.add_argument("--resume", action="store_true", help="resume from the checkpoints in --out")
    parser.add_argument("--device", choices=("auto", "cpu", "cuda"), default="auto", help="auto: CUDA when present")
    parser.add_argument(
        "--workers", type=int, metavar="N", help="the number of worker processes (default: one per core)"
    )
    override_group = parser.add_argument_group("preset overrides")
    add_options(override_group, TrainingConfig, exclude=("game", "seed"), negatable=True, show_defaults=False)


def run(arguments: argparse.Namespace) -> int:
    overrides = get_option_values(arguments, TrainingConfig)  # including `game`
    run_configs = [
        load_preset(name=arguments.preset, seed=seed, **overrides) for seed in dict.fromkeys(arguments.seeds)
    ]
    if arguments.resume and not (arguments.out and arguments.out.is_dir()):
        raise InputError("--resume: no run to resume. Set --out to an existing run directory")

    from mint_ros.jobs import run_jobs
    from mint_ros.learn.run import prepare_run_directory, select_device

    output_directory = arguments.out or Path("runs") / f"train-{arguments.game}-{datetime.now():%Y%m%d-%H%M%S}"
    device = select_device(arguments.device)
    for settings in run_configs:
        prepare_run_directory(settings, _get_seed_directory(output_directory, settings), resume=arguments.resume)
    # A scheduler's SIGTERM saves a checkpoint, as SIGINT does
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    print(f"Training on {device} into {output_directory}", file=sys.stderr)
    job = functools.partial(_train_seed, output_directory=output_directory, resume=arguments.resume, device=device)
    has_failed = False
    for job_result in run_jobs(job, run_configs, workers=arguments.workers, progress=False):
        print(job_result.error or job_result.value, file=sys.stderr if job_result.error else sys.stdout)
        has_failed |= bool(job_result.error)
    return int(has_failed)


def _get_seed_directory(output_directory: Path, settings: TrainingConfig) -> Path:
    return output_directory / f"seed-{settings.seed}"


def _train_seed(settings: TrainingConfig, *, output_directory: Path, resume: bool, device: str) -> Path:
    from mint_ros.learn.run import train_agent

    return train_agent(settings, _get_seed_directory(output_directory, settings), resume=resume, device=device)
