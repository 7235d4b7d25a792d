"""Scores a run directory against its scenario, from the true trajectory, the report and `searched.ply`."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment

from mint_ros.campaign.safety_faults import find_safety_faults, find_walker_faults
from mint_ros.core import airframe
from mint_ros.core.geometry import Array, wrap_angle
from mint_ros.mission.brief import load_run_brief
from mint_ros.sim.ground_truth import REPORT_RADIUS_M
from mint_ros.sim.planar_transform import PlanarTransform
from mint_ros.sim.scenario import Person, Scenario
from mint_ros.sim.solid_geometry import SolidGeometry, build_solid_geometry, has_line_of_sight
from mint_ros.sim.walkers import WALKERS_FILE

TRUTH_COLUMNS = ("t", "x", "y", "z", "yaw_deg", "camera_pitch_deg", "contact")
FIVE_COLUMN_DEFAULTS = (-airframe.CAMERA_PITCH_DOWN_DEG, 0.0)  # for a truth.csv that ends at yaw_deg
HOME_RADIUS_M = 1.0
MAX_VIEW_RANGE_M = 3.0  # from the drone to a person's centre
CLEARED_RADIUS_M = 0.3  # from a searched point to where a person rests


@dataclass(frozen=True)
class Score:
    """The outcome of one mission."""

    found_at_s: dict[str, float | None]  # by person: when both seen and reported; None for a miss
    false_reports: int
    at_home: bool
    faults: list[str]  # the safety rules that were violated
    questions: int
    flight_s: float
    falsely_cleared: list[str] | None = None  # unreported people on a searched surface; None without searched.ply

    @property
    def failures(self) -> list[str]:
        """The reasons why the mission failed; empty if it succeeded."""
        return [
            *self.faults,
            *(f"falsely cleared {person}" for person in self.falsely_cleared or ()),
            *(f"missed {person}" for person, time_s in self.found_at_s.items() if time_s is None),
            *["false report"] * bool(self.false_reports),
            *["not at home"] * (not self.at_home),
        ]


def read_ground_truth(directory: Path) -> Array:
    """Return (n, 7) rows of TRUTH_COLUMNS, in the map frame."""
    rows = np.loadtxt(directory / "truth.csv", delimiter=",", skiprows=1, ndmin=2)
    return np.column_stack([rows, np.tile(FIVE_COLUMN_DEFAULTS, (len(rows), 1))]) if rows.shape[1] == 5 else rows


def read_building_trajectory(scenario: Scenario, directory: Path) -> Array:
    """Return (n, 7) rows of TRUTH_COLUMNS, in the building's frame."""
    return _transform_to_building(
        read_ground_truth(directory), scenario.get_map_transform(load_run_brief(directory, scenario.brief))
    )


def score_run(scenario: Scenario, directory: Path, radius_m: float = airframe.RADIUS_M) -> Score:
    """Score the mission in `directory`, flown by a drone of `radius_m`."""
    report, map_rows = json.loads((directory / "report.json").read_bytes()), read_ground_truth(directory)
    placement = scenario.get_map_transform(load_run_brief(directory, scenario.brief))
    rows = _transform_to_building(map_rows, placement)
    # Not cropped: a mesh's floor at z = 0 counts for clearance.
    triangles = np.concatenate([np.empty((0, 3, 3)), *(mesh.triangles for mesh in scenario.meshes)])
    geometry = build_solid_geometry(scenario.obstacles, triangles)
    is_near = _match_reports(scenario, placement, report["people"])
    # One report accounts for one person.
    pairs = [pair for pair in zip(*linear_sum_assignment(is_near, maximize=True), strict=True) if is_near[pair]]
    found_at_s: dict[str, float | None] = {person.id: None for person in scenario.people}
    for person_index, report_index in pairs:
        person, report_s = scenario.people[person_index], report["people"][report_index]["time_s"]
        if (view_s := _find_first_view_time(person, rows, geometry)) is not None:
            found_at_s[person.id] = float(np.round(max(view_s, report_s) - rows[0, 0], 1))
    return Score(
        found_at_s=found_at_s,
        false_reports=len(report["people"]) - len(pairs),
        at_home=bool(np.linalg.norm(rows[-1, 1:4] - rows[0, 1:4]) <= HOME_RADIUS_M),
        faults=find_safety_faults(scenario, geometry, rows, radius_m)
        + (find_walker_faults(map_rows, directory / WALKERS_FILE) if scenario.walkers else []),
        questions=len(report["questions"]),
        flight_s=float(np.round(rows[-1, 0] - rows[0, 0], 1)),
        falsely_cleared=_find_falsely_cleared(scenario, placement, report, directory / "searched.ply"),
    )


def _transform_to_building(rows: Array, placement: PlanarTransform) -> Array:
    inverse = placement.inverse
    yaws_deg = rows[:, 4] + np.degrees(inverse.angle)
    return np.column_stack([rows[:, 0], inverse.transform_points(rows[:, 1:4]), yaws_deg, rows[:, 5:]])


def _match_reports(scenario: Scenario, placement: PlanarTransform, entries: list[dict[str, Any]]) -> Array:
    """Return (people, entries) bool: whether the report's entry is within REPORT_RADIUS_M of the person."""
    centres = placement.transform_points(np.reshape([person.centre for person in scenario.people], (-1, 1, 3)))
    positions = np.reshape([entry["position"] for entry in entries], (1, -1, 3))
    return np.linalg.norm(centres - positions, axis=2) <= REPORT_RADIUS_M


def _find_first_view_time(person: Person, rows: Array, geometry: SolidGeometry) -> float | None:
    """Return when the person's centre was first in range, in the field of view and not occluded."""
    centre = np.array(person.centre)
    east, north, up = offsets = (centre - rows[:, 1:4]).T
    bearings_deg = np.degrees(wrap_angle(np.arctan2(north, east) - np.radians(rows[:, 4])))
    elevations_deg = np.degrees(np.arctan2(up, np.hypot(east, north))) - rows[:, 5]
    in_view = (2 * np.abs([bearings_deg, elevations_deg]).T <= airframe.CAMERA_FOV_DEG).all(axis=1)
    candidates = rows[in_view & (np.linalg.norm(offsets, axis=0) <= MAX_VIEW_RANGE_M)]
    return next((row[0] for row in candidates if has_line_of_sight(geometry, row[1:4], centre)), None)


def _find_falsely_cleared(
    scenario: Scenario, placement: PlanarTransform, report: dict[str, Any], searched_path: Path
) -> list[str] | None:
    if not searched_path.exists():
        return None
    is_listed = _match_reports(scenario, placement, report["people"] + report.get("possible_people", [])).any(axis=1)
    if is_listed.all():
        return []
    import trimesh  # slow to import

    points = placement.inverse.transform_points(
        np.reshape(getattr(trimesh.load(searched_path), "vertices", []), (-1, 3))
    )
    return [
        person.id
        for person, listed in zip(scenario.people, is_listed, strict=True)
        if not listed and (np.linalg.norm(points - (*person.at, person.base_z), axis=1) < CLEARED_RADIUS_M).any()
    ]
