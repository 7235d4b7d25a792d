"""A scenario's ground truth, as one floor plan per storey."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.patches import Circle, Patch, Rectangle

from mint_ros.core.geometry import Array
from mint_ros.sim.scenario import Scenario, Solid

PANEL_SIDE_IN = 8.0
MAX_FIGURE_SIDE_IN = 14.0
COLOURS = {
    "wall or tall": "#30343b",
    "low: fly over": "#b08a55",
    "overhang: fly under": "#8e44ad",
    "stair": "#5aa9a0",
    "smoke": "#9aa0a880",
    "fire": "#f2711c90",
    "work area": "#7cc47f60",
    "decoy": "#e0b400",
    "person": "#d7263d",
    "last seen": "#17a2b8",
    "pad and flight": "#1f6fd6",
}
HEADROOM_M = 1.99  # above the floor: a lower solid can be flown over, and one that starts higher is a lintel
TOLERANCE_M = 0.06
MESH_SECTIONS_M = {0.3: "low: fly over", 0.6: "low: fly over", 0.9: "low: fly over", 1.5: "wall or tall"}


def draw_scenario(scenario: Scenario, path: Path, trajectory: Array | None = None) -> None:
    """Write the image, north up. `trajectory` is the (n, 3 or more) ground-truth positions (m) of a flight."""
    floors, (east, north, height) = find_storey_heights(scenario), scenario.size
    row_count = len(floors) if east > 1.3 * north and len(floors) <= 3 else math.ceil(len(floors) / 3)
    column_count = math.ceil(len(floors) / row_count)
    extent = np.array([column_count * east, row_count * north])
    width_in, height_in = extent * min(PANEL_SIDE_IN / max(east, north), MAX_FIGURE_SIDE_IN / extent.max())
    figure = Figure((max(width_in, PANEL_SIDE_IN), height_in + 0.8 + 0.4 * row_count), dpi=100, layout="constrained")
    for index, (floor_z, top_z) in enumerate(zip(floors, [*floors[1:], height], strict=True)):
        axes = figure.add_subplot(row_count, column_count, index + 1, xlim=(0, east), ylim=(0, north), aspect=1)
        _draw_storey(axes, scenario, floor_z, top_z, trajectory)
        axes.tick_params(labelsize=8)
        if len(floors) > 1:
            axes.set_title(f"Floor at {floor_z:.1f} m", fontsize=9)
    missing_label = "no count" if scenario.briefing.missing is None else f"{scenario.briefing.missing} missing"
    figure.suptitle(f"{scenario.name}: {missing_label}, battery {scenario.battery_s:.0f} s", fontsize=10)
    handles = [Patch(fc=colour, label=label) for label, colour in COLOURS.items()]
    figure.legend(handles=handles, loc="outside lower center", ncols=6, fontsize=8, frameon=False)
    figure.savefig(path)


def find_storey_heights(scenario: Scenario) -> list[float]:
    """Return the ascending heights of the floors: the ground, each large upper surface, and any with a person on it."""
    # Open3D is slow to import, and a campaign worker draws only its failures.
    from mint_ros.sim.buildings.supports import MIN_STOREY_HEIGHT_M, find_floor_heights, find_supports
    from mint_ros.sim.buildings.surfaces import Surfaces, triangulate_boxes

    shell = [(0, 0, -1), scenario.size]  # the ceiling and the outer walls
    boxes = np.concatenate([scenario.obstacles, [shell]])
    surfaces = Surfaces(np.concatenate([triangulate_boxes(boxes), scenario.triangles]))
    candidates = find_floor_heights(find_supports(surfaces, np.array(scenario.size[:2]))).tolist()
    floors = [0.0]
    for z in candidates + [person.base_z for person in scenario.people]:
        if z < scenario.size[2] - 1 and min(abs(z - floor) for floor in floors) >= MIN_STOREY_HEIGHT_M:
            floors.append(z)
    return sorted(floors)


def _draw_storey(axes: Axes, scenario: Scenario, floor_z: float, top_z: float, trajectory: Array | None) -> None:
    def is_on_storey(z: float | Array) -> bool | Array:
        return (floor_z - TOLERANCE_M <= z) & (z < top_z - TOLERANCE_M)

    def draw_box(low: Sequence[float], high: Sequence[float], label: str) -> None:
        if low[2] < top_z - TOLERANCE_M and high[2] > floor_z + TOLERANCE_M:
            axes.add_artist(Rectangle((low[0], low[1]), high[0] - low[0], high[1] - low[1], fc=COLOURS[label]))

    for area in scenario.work_areas:
        draw_box(area.min, area.max, "work area")
    for smoke in scenario.smoke:
        draw_box(smoke.min, smoke.max, "smoke")
    for solid in sorted(scenario.solids, key=lambda solid: solid.max[2]):
        if solid.kind == "stair":  # shown on the storey that it arrives at, too
            draw_box(solid.min, np.add(solid.max, (0, 0, HEADROOM_M)).tolist(), "stair")
        elif solid.min[2] <= floor_z + HEADROOM_M:
            draw_box(solid.min, solid.max, _classify_solid(solid, floor_z))
    if scenario.meshes:
        import trimesh

        mesh = trimesh.Trimesh(**trimesh.triangles.to_kwargs(scenario.triangles), process=False)
        for height, label in MESH_SECTIONS_M.items():
            segments = trimesh.intersections.mesh_plane(mesh, (0, 0, 1), (0, 0, floor_z + height))
            axes.add_collection(LineCollection(list(segments[..., :2]), colors=COLOURS[label], lw=1))
    for decoy in scenario.decoys:
        draw_box(decoy.box.min, decoy.box.max, "decoy")
    for fire in scenario.fires:
        if is_on_storey(fire.at[2]):
            axes.add_artist(Circle(fire.at[:2], fire.radius, fc=COLOURS["fire"]))
    for hint in scenario.briefing.last_seen:
        if is_on_storey(hint.base_z):
            axes.add_artist(Circle(hint.at, hint.radius, fill=False, ec=COLOURS["last seen"], ls="--", lw=1.5))
    for person in scenario.people:
        if is_on_storey(person.base_z):
            axes.plot(*person.axis[:, :2].T, "-o", c=COLOURS["person"], lw=3, markevery=[-1])
    if trajectory is not None:
        axes.plot(
            *np.where(is_on_storey(trajectory[:, 2:3]), trajectory[:, :2], np.nan).T, c=COLOURS["pad and flight"], lw=1
        )
    if floor_z == 0:
        for walker in scenario.walkers:
            axes.plot(*zip(*walker.path, strict=True), ":", c=COLOURS["person"])
        axes.plot(*scenario.home.at, "s", c=COLOURS["pad and flight"])


def _classify_solid(solid: Solid, floor_z: float) -> str:
    if solid.kind == "slab":  # a slab that starts within HEADROOM_M of a floor is a landing
        return "stair"
    if solid.min[2] > floor_z + TOLERANCE_M:
        return "overhang: fly under"
    return "low: fly over" if solid.max[2] <= floor_z + HEADROOM_M else "wall or tall"
