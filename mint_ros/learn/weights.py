"""Save and load UA-DQN weights as safetensors, with the game and the training command as metadata."""

import hashlib
from pathlib import Path

import safetensors
import safetensors.torch
from torch import Tensor

from mint_ros.errors import InputError
from mint_ros.learn.networks import NETWORKS
from mint_ros.learn.settings import TrainingConfig
from mint_ros.learn.uadqn import UADQN

FORMAT_VERSION = "1"
PRETRAINED_DIRECTORY = Path(__file__).parent / "trained"


def list_pretrained_weights(game: str) -> list[Path]:
    """List the packaged weight files for `game`, in order of training seed."""
    return sorted(PRETRAINED_DIRECTORY.glob(f"{game}-[0-9].safetensors"))


def save_agent(path: Path, agent: UADQN, settings: TrainingConfig, *, steps: int, command: str) -> None:
    """Write the weights atomically. `steps` is the number of environment steps trained."""
    tensors = {name: tensor.cpu().contiguous() for name, tensor in agent.state_dict().items()}
    metadata = {
        "format": FORMAT_VERSION,
        "game": settings.game,
        "quantiles": str(settings.quantiles),
        "steps": str(steps),
        "settings": settings.model_dump_json(),
        "command": command,
        "sha256": _compute_checksum(tensors),
    }
    temporary_path = path.with_suffix(".partial")
    temporary_path.write_bytes(safetensors.torch.save(tensors, metadata))
    temporary_path.replace(path)


def load_agent(path: Path | str, *games: str) -> tuple[UADQN, dict[str, str]]:
    """Load an agent trained for one of `games` onto the CPU, and return it with the file's metadata."""
    remedy = f"Give the weights.safetensors that `mint-ros train {games[0]}` writes"
    if not Path(path).is_file():
        raise InputError(f"{path}: no such file. {remedy}")
    try:
        with safetensors.safe_open(path, "pt") as file:
            metadata, tensors = file.metadata() or {}, {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except (safetensors.SafetensorError, OSError) as error:
        raise InputError(f"{path}: is damaged, or is not a safetensors file ({error}). {remedy}") from None
    if not {"format", "game", "quantiles", "sha256"} <= metadata.keys():
        raise InputError(f"{path}: has no mint_ros metadata. {remedy}")
    if metadata["format"] != FORMAT_VERSION:
        raise InputError(
            f"{path}: format is {metadata['format']}, and this release reads {FORMAT_VERSION}. Update mint_ros"
        )
    if metadata["game"] not in games:
        raise InputError(f"{path}: game is {metadata['game']}, not {games[0]}. {remedy}")
    if metadata["sha256"] != _compute_checksum(tensors):
        raise InputError(f"{path}: is damaged: its tensors do not match its checksum. Copy it again, or train again")
    if not all(tensor.isfinite().all() for tensor in tensors.values()):
        raise InputError(f"{path}: training diverged, and the weights are not finite. Lower --learning-rate")
    try:
        quantiles = TrainingConfig.model_validate({"quantiles": metadata["quantiles"]}).quantiles
        agent = UADQN(lambda: NETWORKS[metadata["game"]](quantiles))
        agent.load_state_dict(tensors)
    except (RuntimeError, ValueError):
        raise InputError(f"{path}: its layers do not fit the {metadata['game']} network. {remedy}") from None
    return agent.requires_grad_(False).eval(), metadata


def _compute_checksum(tensors: dict[str, Tensor]) -> str:
    return hashlib.sha256(b"".join(tensors[name].float().numpy().tobytes() for name in sorted(tensors))).hexdigest()
