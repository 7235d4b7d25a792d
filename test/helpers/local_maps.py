"""Local maps for the collision monitor, and its output on them."""

from dataclasses import replace

import numpy as np

from mint_ros.flight.collision_monitor import CollisionMonitor
from mint_ros.messages import Surroundings, Voxel

START_POSITION, ZERO_VELOCITY, EAST_VELOCITY = np.array([3.0, 3.0, 1.4]), np.zeros(3), np.array([2.0, 0.0, 0.0])


SIZE, VOXEL_M = (6.0, 6.0, 3.2), 0.1


def make_local_map(*boxes, state=Voxel.OCCUPIED, **fields):
    """Return a free local map with the (min, max) `boxes` in `state`. Occupied boxes have points on their faces."""
    voxels = np.full((60, 60, 32), Voxel.FREE, np.uint8)
    centres, points = (np.moveaxis(np.indices(voxels.shape), 0, -1) + 0.5) * VOXEL_M, [np.empty((0, 3))]
    for low, high in boxes:
        nearest = centres.clip(low, high)
        is_touched = (abs(nearest - centres) < VOXEL_M / 2 - 1e-6).all(axis=-1)
        voxels[is_touched] = state
        if state is Voxel.OCCUPIED:
            for axis, face in ((axis, corner[axis]) for axis in range(3) for corner in (low, high)):
                on_face = nearest[is_touched & (abs(centres[..., axis] - face) < VOXEL_M / 2 + 1e-6)]
                on_face[:, axis] = face
                points.append(on_face)
    local_map = Surroundings(0.0, np.zeros(3), VOXEL_M, voxels, np.float32(np.vstack(points)), np.empty((0, 7)), False)
    return replace(local_map, **fields)


def make_wall(distance_m):
    """Return the box that fills everything from `distance_m` east of START_POSITION."""
    return (START_POSITION[0] + distance_m, 0, 0), SIZE


def compute_velocity(local_map, desired=EAST_VELOCITY, position=START_POSITION, now=0.0, **options):
    """Return the safe velocity for a drone at rest."""
    return CollisionMonitor(local_map).compute_safe_velocity(desired, position, ZERO_VELOCITY, now, **options).velocity
