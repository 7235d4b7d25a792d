"""One training run and its output directory: weights, a checkpoint to resume from, and the learning curve."""

import csv
import pickle
import time
from pathlib import Path
from typing import Any

import numpy as np
import torch
from matplotlib.figure import Figure
from tqdm import tqdm

from mint_ros.errors import InputError
from mint_ros.games.minigrid import rules
from mint_ros.games.pacman import env as pacman
from mint_ros.learn import weights
from mint_ros.learn.networks import NETWORKS
from mint_ros.learn.segment_env import SegmentEnv
from mint_ros.learn.settings import TrainingConfig
from mint_ros.learn.short_episode_env import ShortEpisodeEnv
from mint_ros.learn.trainer import Trainer

FORMAT_VERSION = 1
CHECKPOINT_FILE, WEIGHTS_FILE = "checkpoint.pt", "weights.safetensors"
CHECKPOINT_INTERVAL_S = 30.0
CURVE_POINTS = 50
CURVE_COLUMNS = ("steps", "cpu_s", "episode_return", "game_score", "loss")


def select_device(name: str = "auto") -> str:
    """Return `cuda` if a GPU is available and `name` is not `cpu`; otherwise `cpu`."""
    if name == "cuda" and not torch.cuda.is_available():
        raise InputError("device: is cuda, but torch finds no GPU. Use cpu, or install a CUDA build of torch")
    return "cuda" if name != "cpu" and torch.cuda.is_available() else "cpu"


def prepare_run_directory(settings: TrainingConfig, output_directory: Path, *, resume: bool) -> dict[str, Any] | None:
    """Create `output_directory`, and return the checkpoint to resume from, if any.

    Raises InputError instead of overwriting earlier results.
    """
    try:
        output_directory.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{output_directory}: {error.strerror}. Give another --out") from None
    path = output_directory / CHECKPOINT_FILE
    if all(entry.suffix == ".partial" for entry in output_directory.iterdir()):
        return None
    if not resume:
        raise InputError(f"{output_directory}: already contains a run. Add --resume to continue it, or change --out")
    try:
        checkpoint = torch.load(path, map_location="cpu", weights_only=True)
        format_version, stored_settings = checkpoint["format"], checkpoint["settings"]
    except (OSError, RuntimeError, EOFError, KeyError, IndexError, TypeError, pickle.UnpicklingError):
        raise InputError(f"{path}: is missing or damaged. Start again with another --out") from None
    if format_version != FORMAT_VERSION:
        raise InputError(
            f"{path}: format is {format_version}, and this release reads {FORMAT_VERSION}. Update mint_ros"
        )
    for name, value in settings.model_dump(exclude={"steps"}).items():
        if stored_settings.get(name, value) != value:
            raise InputError(
                f"{path}: {name} was {stored_settings[name]}, and is now {value}. Resume with the same options"
            )
    return checkpoint


def train_agent(
    settings: TrainingConfig,
    output_directory: Path,
    *,
    resume: bool = False,
    device: str = "auto",
    progress: bool = True,
) -> Path:
    """Train into `output_directory`, and return the path of the weights. A checkpoint is also saved on interruption."""
    checkpoint, curve = prepare_run_directory(settings, output_directory, resume=resume), []
    trainer = _create_trainer(settings, select_device(device))
    if checkpoint:
        trainer.load_state_dict(checkpoint["trainer"])
        curve = checkpoint["curve"]
    cpu_start_s = time.process_time() - (curve[-1]["cpu_s"] if curve else 0.0)
    last_save_s, curve_interval = time.monotonic(), min(settings.steps / CURVE_POINTS, 100_000)
    progress_bar = tqdm(desc=f"seed {settings.seed}", total=settings.steps, initial=trainer.steps, disable=not progress)
    try:
        while trainer.steps < settings.steps:
            trainer.run_iteration()
            progress_bar.update(settings.environments)
            if trainer.steps >= min((curve[-1]["steps"] if curve else 0) + curve_interval, settings.steps):
                curve.append(_collect_curve_point(trainer, time.process_time() - cpu_start_s))
                progress_bar.set_postfix(episode_return=curve[-1]["episode_return"], refresh=False)
            if time.monotonic() > last_save_s + CHECKPOINT_INTERVAL_S:
                _save_checkpoint(trainer, curve, output_directory)
                last_save_s = time.monotonic()
    finally:
        progress_bar.close()
        _save_checkpoint(trainer, curve, output_directory)
        _plot_curve(curve, output_directory / "curve.png")
    return output_directory / WEIGHTS_FILE


def _create_trainer(settings: TrainingConfig, device: str) -> Trainer:
    env_indices, network = range(settings.environments), NETWORKS[settings.game]
    if settings.game == "minigrid":
        return Trainer(settings, network, [SegmentEnv() for _ in env_indices], rules.SPACE, device)
    environments = [ShortEpisodeEnv(pixels=settings.game == "pacman-pixels") for _ in env_indices]
    return Trainer(settings, network, environments, pacman.SPACE, device)


def _collect_curve_point(trainer: Trainer, cpu_s: float) -> dict[str, Any]:
    means = []
    for samples in (trainer.returns, trainer.scores, trainer.losses):
        means.append(round(float(np.mean(samples)), 4) if samples else None)
        samples.clear()
    return dict(zip(CURVE_COLUMNS, (trainer.steps, round(cpu_s, 1), *means), strict=True))


def _save_checkpoint(trainer: Trainer, curve: list[dict[str, Any]], output_directory: Path) -> None:
    settings, temporary_path = trainer.settings, output_directory / "checkpoint.partial"
    state = {
        "format": FORMAT_VERSION,
        "settings": settings.model_dump(),
        "trainer": trainer.state_dict(),
        "curve": curve,
    }
    torch.save(state, temporary_path)
    temporary_path.replace(output_directory / CHECKPOINT_FILE)
    weights.save_agent(
        output_directory / WEIGHTS_FILE, trainer.agent, settings, steps=trainer.steps, command=settings.format_command()
    )
    with (output_directory / "curve.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, CURVE_COLUMNS)
        writer.writeheader()
        writer.writerows(curve)


def _plot_curve(curve: list[dict[str, Any]], path: Path) -> None:
    columns = [name for name in CURVE_COLUMNS[2:] if any(point[name] is not None for point in curve)]
    if not columns:
        return
    figure = Figure(figsize=(3.2 * len(columns), 2.6), layout="constrained")
    for axes, name in zip(figure.subplots(1, len(columns), squeeze=False)[0], columns, strict=True):
        axes.plot(*np.array([(point["steps"] / 1000, point[name]) for point in curve if point[name] is not None]).T)
        axes.set(xlabel="thousand steps", title=name.replace("_", " "))
    figure.savefig(path, dpi=90)
