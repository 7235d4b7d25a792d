"""The missions of a campaign: every scenario with every combination of the option values."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any, get_origin
from urllib.parse import quote

from mint_ros import graph
from mint_ros.errors import InputError
from mint_ros.planning.site_prioritizer import load_site_prioritizer
from mint_ros.settings import Settings, parse_settings
from mint_ros.sim.scenario import Scenario, load_scenario

MAX_MISSION_COUNT = 100_000


@dataclass(frozen=True)
class MissionSpec:
    """The inputs of one mission of a campaign."""

    scenario: Scenario
    settings: Settings
    run_directory: str  # relative to the campaign's directory
    group: str  # its row of the summary: missions that differ only in scenario and seed


@dataclass(frozen=True)
class ParameterSweep:
    """`variants` are the settings that each scenario is flown with."""

    scenarios: Sequence[Scenario]
    variants: Sequence[Settings]

    @property
    def values_by_setting(self) -> dict[str, list[Any]]:
        """The distinct values of each setting, in JSON form."""
        dumps = [settings.model_dump(mode="json", exclude={"out"}) for settings in self.variants]
        return {name: list({repr(dump[name]): dump[name] for dump in dumps}.values()) for name in dumps[0]}

    @property
    def missions(self) -> list[MissionSpec]:
        """The missions in scenario order, so that an interrupted campaign has run all its variants equally often."""
        swept_names = [name for name, values in self.values_by_setting.items() if len(values) > 1]
        group_names = [name for name in swept_names if name not in ("strategy", "operator", "seed")]
        missions = []
        for scenario, settings in product(self.scenarios, self.variants):
            variant = ",".join(f"{name}={quote(str(getattr(settings, name)), safe='@=')}" for name in swept_names)
            group = [
                settings.strategy,
                settings.operator,
                *(f"{name}={getattr(settings, name)}" for name in group_names),
            ]
            missions.append(MissionSpec(scenario, settings, f"{scenario.name}/{variant}".rstrip("/"), ", ".join(group)))
        return missions


def build_sweep(paths: Sequence[Path], options: Mapping[str, Any]) -> ParameterSweep:
    """Build a sweep from scenario files or directories, and unparsed options. Raises InputError for invalid ones."""
    files = [file for path in paths for file in _list_scenario_files(path)]
    option_values = {name: _parse_option_values(name, value) for name, value in options.items()}
    if (mission_count := len(files) * math.prod(map(len, option_values.values()))) > MAX_MISSION_COUNT:
        raise InputError(
            f"the command line: specifies {mission_count} missions. Split it into campaigns of {MAX_MISSION_COUNT}"
        )
    combinations = (dict(zip(option_values, values, strict=True)) for values in product(*option_values.values()))
    variants = list(dict.fromkeys(parse_settings(combination, "the command line") for combination in combinations))
    for settings in variants:
        if settings.has_human_operator or settings.real_time:
            field = "real_time" if settings.real_time else "operator"
            raise InputError(f"{field}: a campaign does not run in real time, so needs scripted operators. Use `fly`")
    for settings in dict.fromkeys(variant.model_copy(update={"seed": 0}) for variant in variants):
        graph.check_plugins(settings)
        if settings.sim == "none":
            raise InputError("sim: is none, but a campaign needs a simulator. Use `fly` for a real drone")

    scenarios_by_name: dict[str, tuple[Path, Scenario]] = {}
    for file in files:
        scenario = load_scenario(file)
        # Compare without case, because the names become directories and some file systems are case-insensitive.
        first_file, first_scenario = scenarios_by_name.setdefault(scenario.name.casefold(), (file, scenario))
        if first_scenario != scenario:
            raise InputError(
                f"{file}: name: '{scenario.name}' is also used by {first_file}. Scenario names must be unique"
            )
    for playbook, (_, scenario) in product({settings.playbook for settings in variants}, scenarios_by_name.values()):
        load_site_prioritizer(playbook, scenario.brief)
    return ParameterSweep([scenario for _, scenario in scenarios_by_name.values()], variants)


def _list_scenario_files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    files = sorted(file for file in path.glob("[!.]*") if file.suffix.lower() in (".yaml", ".yml"))
    if not files:
        raise InputError(f"{path}: contains no .yaml files. Give scenario files, or run `mint-ros generate`")
    return files


def _parse_option_values(name: str, value: Any) -> list[Any]:
    """Split a comma-separated option into its values. Seeds may also be ranges, as in 0-4."""
    if not isinstance(value, str) or get_origin(Settings.model_fields[name].annotation) is tuple:
        return [value]
    values: list[Any] = []
    for part in map(str.strip, value.split(",")):
        if name == "seed" and (range_match := re.fullmatch(r"(\d{1,10})-(\d{1,10})", part)):
            seeds = range(int(range_match[1]), int(range_match[2]) + 1)
            if not 0 < len(seeds) <= MAX_MISSION_COUNT - len(values):
                raise InputError(
                    f"the command line: seed is {part!r}. Give an ascending range of up to {MAX_MISSION_COUNT}"
                )
            values += seeds
        else:
            values.append(part)
    return values
