"""Measures detection on random scenes: `python test/measure_detection.py thermal|fused|neural|wander|fire [SCENES]`."""

import math
import sys
import time
from collections import Counter
from functools import cache, partial
from itertools import combinations
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).with_name("helpers")))

from detection_scenes import (
    SCENE_CENTRE,
    ViewGenerator,
    compute_standoff,
    is_collision_free,
    make_approach_poses,
    make_facing_pose,
    make_hall,
    make_person,
    make_solid,
    sample_clutter,
    sample_object,
)

from mint_ros.core.geometry import wrap_angle
from mint_ros.perception.fire import FireMap
from mint_ros.perception.people import PeopleFinder
from mint_ros.settings import Settings

POSES = ("lying", "sitting", "standing")


def has_line_of_sight(scenario, position, point):
    low, high = scenario.obstacles[: len(scenario.solids)].transpose(1, 0, 2)
    line = np.linspace(position, point, 100)[:, None]
    return not ((low <= line) & (line <= high)).all(axis=2).any()


def measure_people(detector, scene_count):
    """Approach one object in clutter from 8 m, hover where its centre is visible, and print detection statistics."""
    if detector != "thermal":
        from mint_ros.perception import owl

        owl.OwlDetector = cache(owl.OwlDetector)  # load it once
    rng = np.random.default_rng(7)
    for kind in (*POSES, "heater", "coveralls"):
        outcomes, errors, standoffs, ranges, durations_s = Counter(), [], [], [], []
        while outcomes.total() < scene_count:
            scenario = make_hall(**sample_object(kind, rng), solids=sample_clutter(rng, 6))
            centre = scenario.people[0].centre if scenario.people else (*SCENE_CENTRE, 0.15)
            poses = make_approach_poses(rng.uniform(0, math.tau), end=rng.uniform(1.7, 2.5))
            if not (is_collision_free(scenario, poses[-1][0]) and has_line_of_sight(scenario, poses[-1][0], centre)):
                continue
            generator = ViewGenerator(scenario, outcomes.total(), colour=detector != "thermal")
            finder, first_range_m, capsules = PeopleFinder(Settings(detector=detector)), None, np.empty((0, 7))
            for position, yaw in (pose for pose in poses if is_collision_free(scenario, pose[0])):
                view, start_s = generator.render_view(position, yaw), time.thread_time()
                finder.update(view)
                tracks, capsules = (
                    [track for track in finder.tracks if track.confidence >= 0.15],
                    finder.get_keep_out_capsules(),
                )
                durations_s.append(time.thread_time() - start_s)
                if first_range_m is None and (tracks if scenario.people else finder.tracks and not tracks):
                    first_range_m = math.dist(position[:2], SCENE_CENTRE)
            finder.close()
            generator.sensors.close()
            outcomes[" and ".join(sorted(map(classify_track, tracks))) or "ignored"] += 1
            ranges += [] if first_range_m is None else [first_range_m]
            if scenario.people and tracks:
                errors.append(min(math.dist(track.position, centre) for track in tracks))
                standoffs.append(compute_standoff(capsules, scenario.people[0]))
        print(f"{kind}: {dict(outcomes)}; {1e3 * np.median(durations_s):.2f} ms a frame", end="")
        print(f"; {'tracked' if errors else 'rejected'} from {np.median(ranges or [0]):.1f} m", end="")
        print(f"; worst error {max(errors):.2f} m; least keep-out {min(standoffs):.2f} m" if errors else "", flush=True)


def measure_random_walks(scene_count):
    """Fly random walks round two people and a heater in dense clutter and smoke, and count the tracking errors."""
    rng, counts = np.random.default_rng(7), Counter()
    while counts["scenes"] < scene_count:
        positions = [SCENE_CENTRE, *(tuple((SCENE_CENTRE + rng.uniform(-3.5, 3.5, 2)).tolist()) for _ in range(2))]
        people = [make_person(str(rng.choice(POSES)), rng.uniform(0, 360), at) for at in positions[:2]]
        heater = sample_object("heater", rng)["decoys"][0] | {"at": positions[2]}
        clutter = [
            box for box in sample_clutter(rng, 14) if all(compute_box_distance(box, at) > 1.0 for at in positions)
        ]
        smoke = [{"min": [14, 6, 0], "max": [17, 18, 4], "density": 1.5}][: rng.integers(2)]
        if min(math.dist(a, b) for a, b in combinations(positions, 2)) < 1.5:
            continue
        scenario = make_hall(people=people, decoys=[heater], solids=clutter, smoke=smoke)
        generator, finder = ViewGenerator(scenario, counts["scenes"]), PeopleFinder(Settings(detector="thermal"))
        position, heading, visible_ids, faults = np.array([6.0, 6.0, 1.4]), 0.8, set(), set()
        for _ in range(300):
            centre_bearing = math.atan2(*(SCENE_CENTRE - position[:2])[::-1])
            heading += rng.normal(0, 0.25) + 0.3 * wrap_angle(centre_bearing - heading) * (
                math.dist(position[:2], SCENE_CENTRE) > 5
            )
            position = position + 0.3 * np.array([math.cos(heading), math.sin(heading), 0])
            position[:2] = position[:2].clip(1, 23)
            generator.drift[0] += 0.0006
            if (
                not is_collision_free(scenario, position)
                or min(math.dist(position[:2], at) for at in positions[:2]) < 1
            ):
                continue
            finder.update(generator.render_view(position, heading))
            visible_ids |= {
                subject.id for subject in scenario.people if is_visible(scenario, position, heading, subject.centre)
            }
            reported = [track for track in finder.tracks if classify_track(track) == "confirmed"]
            matched_people = [
                min(scenario.people, key=lambda subject: math.dist(subject.centre, track.position))
                for track in reported
            ]
            if any(
                math.dist(subject.centre, track.position) > 1.0
                for subject, track in zip(matched_people, reported, strict=True)
            ):
                faults.add("false reports")
            if len({subject.id for subject in matched_people}) < len(matched_people):
                faults.add("double reports")
            if any(subject.id not in visible_ids for subject in matched_people):
                faults.add("reported before seen from 3 m")
        tracks = [track for track in finder.tracks if track.confidence >= 0.15]
        untracked = [
            subject
            for subject in scenario.people
            if all(math.dist(subject.centre, track.position) > 1.0 for track in tracks)
        ]
        counts.update(faults, scenes=1, seen=len(visible_ids), confirmed=len(reported))
        counts.update({"seen but without a track": sum(subject.id in visible_ids for subject in untracked)})
    print(dict(counts))


def compute_box_distance(box, at):
    return math.dist(np.clip(at, box["min"][:2], box["max"][:2]), at)


def is_visible(scenario, position, yaw, centre):
    """Return whether `centre` is within 3 m, in the field of view and not occluded."""
    x, y, z = centre - position
    in_view = abs(wrap_angle(math.atan2(y, x) - yaw)) <= math.radians(43.5) and -z <= 1.017 * math.hypot(x, y)
    return in_view and math.hypot(x, y, z) <= 3 and has_line_of_sight(scenario, position, centre)


def classify_track(track):
    return "uninspected" if not track.inspected else "confirmed" if track.confidence >= 0.8 else "doubtful"


def measure_fire(scene_count):
    """Print the keep-out's margin over the true fire radius, on the observed side and on all sides."""
    rng = np.random.default_rng(7)
    approach_margins, final_margins, durations_s = [], [], []
    for seed in range(scene_count):
        radius = rng.uniform(0.5, 3.0)
        half_size = rng.permutation([1.0, 0.6]) * min(1.0, radius / 1.5)
        forklift = make_solid(
            [*(SCENE_CENTRE - half_size).tolist(), 0.0], [*(SCENE_CENTRE + half_size).tolist(), 2.0], "forklift"
        )
        scenario = make_hall(
            fires=[{"at": [*SCENE_CENTRE, 1.5], "radius": radius}], solids=[forklift, *sample_clutter(rng, 6)]
        )
        generator, fire_map, margins = ViewGenerator(scenario, seed), FireMap(), []
        bearing, yaw_offset = rng.uniform(0, math.tau), rng.uniform(-0.9, 0.9)
        for step, distance in enumerate(np.linspace(9.0, radius + 0.8, 25)):
            position, yaw = make_facing_pose(bearing + 0.04 * step, distance, yaw_offset=yaw_offset * (1 - step / 30))
            if not is_collision_free(scenario, position):
                continue
            view, start_s = generator.render_view(position, yaw), time.thread_time()
            fire_map.update(view)
            durations_s.append(time.thread_time() - start_s)
            if len(fires := fire_map.fires):
                margins.append(compute_margin(fires, bearing + 0.04 * step, radius))
        if margins:
            approach_margins.append(min(margins))
            bearing_margins = [compute_margin(fires, angle, radius) for angle in np.linspace(0, math.tau, 12)]
            final_margins.append((min(bearing_margins), max(bearing_margins), len(fires)))
    percentiles = (0, 2, 50, 95, 100)
    print(
        f"{len(approach_margins)} of {scene_count} fires seen; {1e3 * np.median(durations_s):.2f} ms a frame; "
        f"percentiles {percentiles}"
    )
    print("least margin on the near side, over the approach:", np.percentile(approach_margins, percentiles).round(2))
    for name, values in zip(("least margin", "most margin", "cylinders"), np.transpose(final_margins), strict=True):
        print(f"{name} all round, at the end:", np.percentile(values, percentiles).round(2))


def compute_margin(fires, bearing, radius):
    """Return the distance (m) outside the true `radius` at which the (n, 3) `fires` stop a drone on `bearing`."""
    distances = np.arange(0, 9, 0.02)
    line = SCENE_CENTRE + distances[:, None] * [math.cos(bearing), math.sin(bearing)]
    is_blocked = (np.linalg.norm(line[:, None] - fires[:, :2], axis=2) <= fires[:, 2]).any(axis=1)
    return distances[is_blocked].max(initial=0) - radius


if __name__ == "__main__":
    count = int(sys.argv[2]) if len(sys.argv) > 2 else 100
    {"fire": measure_fire, "wander": measure_random_walks}.get(sys.argv[1], partial(measure_people, sys.argv[1]))(count)
