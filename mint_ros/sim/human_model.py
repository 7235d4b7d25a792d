"""Articulated human models made of capsules, shared by the ray caster and the colour camera."""

import math
from dataclasses import dataclass, replace

import numpy as np

from mint_ros.core.geometry import Array
from mint_ros.sim.scenario import DEFAULT_SURFACE_C, Decoy, Person

Colour = tuple[float, float, float]

SHIRT_COLOURS = (
    (0.95, 0.42, 0.08),
    (0.8, 0.85, 0.12),
    (0.75, 0.13, 0.12),
    (0.15, 0.35, 0.7),
    (0.2, 0.5, 0.3),
    (0.9, 0.9, 0.88),
)
TROUSER_COLOURS = ((0.12, 0.18, 0.36), (0.16, 0.16, 0.18), (0.2, 0.3, 0.5), (0.36, 0.3, 0.2))
SKIN_COLOURS = ((0.94, 0.74, 0.62), (0.82, 0.6, 0.44), (0.62, 0.42, 0.29), (0.42, 0.28, 0.2))
HAIR_COLOURS = ((0.07, 0.06, 0.05), (0.26, 0.15, 0.08), (0.62, 0.47, 0.22), (0.5, 0.5, 0.5))
COVERALLS_COLOURS = ((0.92, 0.4, 0.08), (0.14, 0.26, 0.56), (0.7, 0.14, 0.12))
BOOT_COLOUR = (0.12, 0.09, 0.07)
COVERALLS_HEIGHT_M = 0.2  # a taller decoy is coveralls lying on a box


@dataclass(frozen=True)
class Capsule:
    """All points within `radius` of a segment; a sphere if `start` equals `end`."""

    start: Array  # (3,) m
    end: Array
    radius: float
    colour: Colour
    celsius: float


def build_person_capsules(person: Person, rng: np.random.Generator) -> list[Capsule]:
    """Return a body about 1.75 m tall, with clothing, temperatures and joint angles sampled from `rng`."""
    shirt, trousers, skin, hair = (
        options[rng.integers(len(options))] for options in (SHIRT_COLOURS, TROUSER_COLOURS, SKIN_COLOURS, HAIR_COLOURS)
    )
    surfaces = {
        "shirt": (shirt, rng.uniform(29.0, 31.5)),
        "trousers": (trousers, rng.uniform(28.0, 30.0)),
        "skin": (skin, rng.uniform(33.5, 35.0)),
        "hair": (hair, 30.5),
        "boots": (BOOT_COLOUR, 27.0),
        "eyes": ((0.08, 0.06, 0.06), 34.5),
        "lips": ((0.55, 0.25, 0.23), 34.5),
    }
    surfaces = {
        name: (colour, float(np.interp(celsius, DEFAULT_SURFACE_C, person.surface_c)))
        for name, (colour, celsius) in surfaces.items()
    }
    # The columns are the body's forward, left and spine axes in the building frame.
    cos, sin = math.cos(math.radians(person.yaw_deg)), math.sin(math.radians(person.yaw_deg))
    if person.pose == "lying":
        axes = np.array([[0, sin, cos], [0, -cos, sin], [1, 0, 0]])
        hips = np.array([*person.at, person.base_z + 0.115])
    else:
        axes = np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])
        hips = np.array([*person.at, person.base_z + (0.92 if person.pose == "standing" else 0.14)])
    return [
        Capsule(hips + axes @ start, hips + axes @ end, radius, *surfaces[surface])
        for start, end, radius, surface in _build_body_parts(person.pose, rng)
    ]


def build_coveralls_capsules(decoy: Decoy, celsius: float, rng: np.random.Generator) -> list[Capsule]:
    """Return hooded coveralls with gloves and boots, posed like a lying person within the decoy's box."""
    cloth_colour = COVERALLS_COLOURS[rng.integers(len(COVERALLS_COLOURS))]
    colours = {
        "shirt": cloth_colour,
        "trousers": cloth_colour,
        "hair": cloth_colour,
        "skin": (0.78, 0.68, 0.5),
        "boots": BOOT_COLOUR,
    }
    capsules = [
        Capsule(start[::-1], end[::-1], radius, colours[surface], celsius)  # the spine along x, the chest up
        for start, end, radius, surface in _build_body_parts("lying", rng)
        if surface in colours
    ]
    if decoy.size[1] > decoy.size[0]:
        capsules = [
            replace(capsule, start=capsule.start[[1, 0, 2]], end=capsule.end[[1, 0, 2]]) for capsule in capsules
        ]
    low, high = np.array(decoy.box.min), np.array(decoy.box.max)
    low[2] = max(low[2], high[2] - COVERALLS_HEIGHT_M)
    max_radius = max(capsule.radius for capsule in capsules)
    radius_scale = min(1.0, (high - low).min() / 2 / max_radius)
    endpoints = np.array([(capsule.start, capsule.end) for capsule in capsules])  # (parts, 2, 3)
    endpoints = (endpoints - endpoints.min(axis=(0, 1))) / np.ptp(endpoints, axis=(0, 1))
    margin = max_radius * radius_scale
    endpoints = low + margin + endpoints * (high - low - 2 * margin)
    for capsule, endpoint_pair in zip(capsules, endpoints, strict=True):
        endpoint_pair[:, 2] = low[2] + capsule.radius * radius_scale
    return [
        replace(capsule, start=start, end=end, radius=capsule.radius * radius_scale)
        for capsule, (start, end) in zip(capsules, endpoints, strict=True)
    ]


def _build_body_parts(pose: str, rng: np.random.Generator) -> list[tuple[Array, Array, float, str]]:
    """Return the (3,) start, (3,) end, radius (m) and surface name of each body part.

    The origin is at the hips, with x forward, y left and z along the spine.
    """
    parts: list[tuple[Array, Array, float, str]] = []

    def add_part(start: Array | Colour, end: Array | Colour, radius: float, surface: str) -> None:
        parts.append((np.array(start, dtype=float), np.array(end, dtype=float), radius, surface))

    add_part((0, -0.065, 0.02), (0, 0.065, 0.02), 0.11, "trousers")
    add_part((0, -0.15, 0.47), (0, 0.15, 0.47), 0.068, "shirt")
    add_part((0, 0, 0.16), (0.005, 0, 0.42), 0.115, "shirt")
    add_part((0, 0, 0.52), (0, 0, 0.62), 0.048, "skin")

    head, head_yaw = np.array([0.0, 0.0, 0.7]), rng.uniform(-0.5, 0.5)
    head_rotation = np.array(
        [[math.cos(head_yaw), -math.sin(head_yaw), 0], [math.sin(head_yaw), math.cos(head_yaw), 0], [0, 0, 1]]
    )
    for start, end, radius, surface in (
        ((0.01, 0, -0.03), (0, 0, 0.02), 0.088, "skin"),
        ((-0.02, 0, 0.015), (-0.008, 0, 0.045), 0.092, "hair"),
        ((0.095, 0, -0.022), (0.085, 0, 0.005), 0.014, "skin"),
        ((0.08, 0.028, 0.014), (0.075, 0.04, 0.014), 0.011, "eyes"),
        ((0.08, -0.028, 0.014), (0.075, -0.04, 0.014), 0.011, "eyes"),
        ((0.087, -0.018, -0.056), (0.087, 0.018, -0.056), 0.008, "lips"),
    ):
        add_part(head + head_rotation @ start, head + head_rotation @ end, radius, surface)

    for side in (-1, 1):
        add_part((0, side * 0.05, 0.15), (0, side * 0.075, 0.41), 0.105, "shirt")
        upper_arm, forearm, thigh, shin = (
            _compute_limb_direction(forward_deg, side * outward_deg)
            for forward_deg, outward_deg in _sample_joint_angles(pose, rng)
        )
        shoulder = np.array([0, side * 0.2, 0.46])
        elbow = shoulder + 0.28 * upper_arm
        wrist = elbow + 0.24 * forearm
        add_part(shoulder, elbow, 0.053, "shirt")
        add_part(elbow, wrist - 0.03 * forearm, 0.044, "shirt")
        add_part(wrist + 0.02 * forearm, wrist + 0.09 * forearm, 0.036, "skin")
        hip = np.array([0, side * 0.09, -0.03])
        knee = hip + 0.42 * thigh
        ankle = knee + 0.38 * shin
        add_part(hip, knee, 0.082, "trousers")
        add_part(knee, ankle, 0.062, "trousers")
        heel = ankle + 0.035 * shin
        add_part(
            heel, heel + 0.15 * _compute_limb_direction(80, side * (35 if pose == "lying" else 10)), 0.052, "boots"
        )
    return parts


def _sample_joint_angles(pose: str, rng: np.random.Generator) -> Array:
    """Return (4, 2) forward and outward angles (degrees from the spine axis) of upper arm, forearm, thigh and shin."""
    ranges = {
        "lying": (((-12, -6), (12, 50)), ((-3, 5), (-5, 70)), ((-4, 8), (2, 13)), ((-8, -4), (-3, 10))),
        "sitting": (((10, 30), (6, 16)), ((65, 95), (-15, 5)), ((135, 141), (5, 14)), ((27, 32), (0, 5))),
        "standing": (((-12, 12), (6, 18)), ((5, 45), (0, 10)), ((-5, 8), (1, 6)), ((-6, 0), (0, 3))),
    }
    low, high = np.moveaxis(np.array(ranges[pose]), -1, 0)
    return np.asarray(rng.uniform(low, high))


def _compute_limb_direction(forward_deg: float, left_deg: float) -> Array:
    forward_rad, left_rad = math.radians(forward_deg), math.radians(left_deg)
    return np.array(
        [math.sin(forward_rad) * math.cos(left_rad), math.sin(left_rad), -math.cos(forward_rad) * math.cos(left_rad)]
    )
