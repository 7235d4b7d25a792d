"""The parameters of a mission. Every node, `ros2 launch` and `mint-ros fly` read this one list."""

import difflib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field, ValidationError, ValidationInfo, field_validator

from mint_ros.core import airframe
from mint_ros.core.options import CommaSeparated
from mint_ros.errors import InputError
from mint_ros.llm.settings import LlmSettings

AUTO_PLATFORM = "auto"
HUMAN_OPERATORS = ("console", "terminal")
_PLUGIN_HELP = "or a plugin's name or module:Class"


class Settings(LlmSettings):
    """The options of a mission. The search area is defined in the brief."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    out: Path = Field(
        default=Path("runs/mission"), description="the run directory (default: a new dated directory under runs/)"
    )
    seed: int = Field(default=0, ge=0, lt=2**31, description="seeds sensor noise, scripted operators and sampling")
    operator: str = Field(
        default="truthful",
        description="the source of answers: console, terminal, truthful, fallible, local, contrary, silent, "
        + _PLUGIN_HELP,
    )
    strategy: str = Field(
        default="mint", description=f"the question strategy: mint, never, ask-all, confidence, paper, {_PLUGIN_HELP}"
    )
    planner: str = Field(default="geometric", description=f"the path planner: geometric, llm, {_PLUGIN_HELP}")
    question_cost_s: float = Field(
        default=7.0, ge=0, description="the minimum expected saving in search time that justifies a question, in s"
    )
    answer_timeout_s: float = Field(default=20.0, gt=0, description="the timeout of a question, in s")
    stop_at_count: bool = Field(default=False, description="return home once the briefing's number of people is found")
    playbook: Path | None = Field(
        default=None, description="a playbook file from `mint-ros debrief`, whose rules rank the search plans"
    )
    detector: str = Field(
        default="fused", description=f"the person detector: fused, neural, thermal, vlm, {_PLUGIN_HELP}"
    )
    detector_model: str = Field(
        default="google/owlvit-base-patch32", description="a zero-shot detector: hub name or directory"
    )
    detector_labels: Annotated[tuple[str, ...], CommaSeparated] = Field(
        default=("a person", "a person lying on the floor"),
        min_length=1,
        description="the detector's text prompts, separated by commas",
    )
    thermal: bool = Field(default=True, description="whether the drone has a thermal camera")
    radius_m: float = Field(
        default=airframe.RADIUS_M,
        ge=airframe.MIN_RADIUS_M,
        le=0.4,
        description="the drone's radius with guards, in m; the take-off pad needs three times this clearance",
    )
    splats: bool = Field(default=True, description="fit splats.ply in idle time; ignored by campaigns")
    resume: Path | None = Field(
        default=None, description="an earlier flight's run directory, to resume from its map, answers and people"
    )
    journal: bool = Field(
        default=False, description="write mission.mcap and report.html in a campaign too, as `fly` always does"
    )
    sim: Literal["mujoco", "isaac", "none"] = Field(
        default="mujoco", description="the simulator: mujoco, isaac, or none for a real drone"
    )
    autopilot: Literal["none", "px4", "ardupilot"] = Field(
        default="none", description="the MAVLink firmware: px4, ardupilot or none; a simulator enforces its rules"
    )
    platform: str = Field(
        default=AUTO_PLATFORM, description=f"the drone: auto, as `sim` and `autopilot` select, {_PLUGIN_HELP}"
    )
    vehicle: Path | None = Field(default=None, description="a vehicle file: connection, camera topics and mount")
    video_kbps: int = Field(
        default=0, ge=0, le=100_000, description="the bit rate of compressed video for a ground station, in kbit/s"
    )
    real_time: bool = Field(
        default=False, description="follow the wall clock instead of running as fast as the nodes can"
    )

    @property
    def has_human_operator(self) -> bool:
        """Whether a person answers the questions, which requires the mission to run in real time."""
        return self.operator in HUMAN_OPERATORS

    @field_validator("planner")
    @classmethod
    def _validate_planner(cls, planner: str, info: ValidationInfo) -> str:
        if planner == "llm" and not (info.data.get("llm_model") and info.data.get("llm_url")):
            raise ValueError("it needs a language model: give llm_model and llm_url too")
        return planner

    @field_validator("thermal")
    @classmethod
    def _validate_thermal(cls, thermal: bool, info: ValidationInfo) -> bool:
        if not thermal and info.data.get("detector") == "thermal":
            raise ValueError("the thermal detector needs that camera; choose another detector")
        return thermal


def parse_settings(raw_values: Mapping[str, Any], source: str) -> Settings:
    """Parse Settings from values or their text. `source` names their origin in the InputError message."""
    try:
        return Settings(**raw_values)
    except ValidationError as error:
        first_error = error.errors()[0]
        name, remedy = str(first_error["loc"][0]), first_error["msg"]
        if first_error["type"] == "extra_forbidden":
            remedy = (
                f"No such setting; the nearest is {difflib.get_close_matches(name, Settings.model_fields, 1, 0)[0]}"
            )
        raise InputError(f"{source}: {name} is {raw_values[name]!r}. {remedy}") from None
