"""`searched.ply`: a point on each patch of surface where a person would have been detected."""

from collections.abc import Iterable

import numpy as np

from mint_ros.core.geometry import Array
from mint_ros.messages import Finding
from mint_ros.reporting.coverage import UNCONFIRMED_RADIUS_M

SEARCHED_FILE = "searched.ply"
FINDING_HEIGHT_TOLERANCE_M = 1.5  # from the centre of a standing body to the surface under it, with a margin


def exclude_unconfirmed_findings(points: Array, findings: Iterable[Finding]) -> Array:
    """Return the (n, 3) `points` (m) that are not in the neighbourhood of any of the unconfirmed `findings`."""
    half_extent = (UNCONFIRMED_RADIUS_M, UNCONFIRMED_RADIUS_M, FINDING_HEIGHT_TOLERANCE_M)
    for finding in findings:
        points = points[(np.abs(points - finding.position) > half_extent).any(axis=1)]
    return points


def encode_ply(points: Array) -> bytes:
    """Return a binary PLY file of (n, 3) `points`."""
    properties = "".join(f"property float {axis}\n" for axis in "xyz")
    header = f"ply\nformat binary_little_endian 1.0\nelement vertex {len(points)}\n{properties}end_header\n"
    return header.encode() + points.astype("<f4").tobytes()
