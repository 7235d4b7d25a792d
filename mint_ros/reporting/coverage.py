"""Classifies the floor of one storey by how well it has been searched, and why not."""

from collections.abc import Iterable

import cv2
import numpy as np

from mint_ros.core.geometry import Array, Box, get_box_slices
from mint_ros.core.question_kinds import IN_USE, PERSON_IN
from mint_ros.elicit.dialogue import get_boolean_answer
from mint_ros.elicit.messages import Query
from mint_ros.messages import Finding, Floor, FloorMap, Outcome, Status
from mint_ros.reporting.storeys import (
    covers_storey,
    get_airborne_storeys,
    get_cell_indices,
    get_point_storey,
    get_storey_fires,
)

# Display strings. With underscores they are also keys of report.json.
SEARCHED, SEEN_POORLY, SKIPPED, NOT_REACHED = "searched", "seen poorly", "skipped on an answer", "not reached"
UNCONFIRMED_RADIUS_M = 1.0  # a person is not ruled out this near an unconfirmed finding, along each axis
MIN_PASSAGE_M = 0.4  # of the cells that a 0.70 m door leaves; a narrower gap does not connect floor
OPENING_MARGIN_M = 0.4  # added to half an opening's width, so that its disc overlaps both jambs


def classify_floor(
    floor_map: FloorMap,
    storey_index: int,
    queries: Iterable[Query] = (),
    unconfirmed_findings: Iterable[Finding] = (),
    status: Status | None = None,
    trajectory: Array | None = None,
) -> dict[str, Array]:
    """Return a disjoint (x, y) bool mask for each of SEARCHED, SEEN_POORLY, SKIPPED and NOT_REACHED.

    Args:
        unconfirmed_findings: The floor around these is SEEN_POORLY.
        status: Gives the outcome, the openings and the keep-out areas, which limit SKIPPED.
        trajectory: (n, 3) m, positions of the drone. If there are any, SKIPPED floor must be connected to one.
    """
    floor = floor_map.floor[storey_index]
    seen, unseen = floor == Floor.SEEN, floor == Floor.UNSEEN
    near_unconfirmed = seen & _mask_findings(floor_map, storey_index, unconfirmed_findings)
    skipped = unseen & _mask_boxes(floor_map, storey_index, _list_denied_regions(queries))
    if status and status.outcome == Outcome.SEARCHED_ALL_IT_COULD:
        skipped[:] = False  # an answer only postpones a region, so the remaining floor was unreachable
    elif skipped.any():
        skipped &= _mask_reachable(floor_map, storey_index, status, trajectory)
    return {
        SEARCHED: seen & ~near_unconfirmed,
        SEEN_POORLY: (floor == Floor.GLIMPSED) | near_unconfirmed,
        SKIPPED: skipped,
        NOT_REACHED: unseen & ~skipped,
    }


def mask_discs(floor_map: FloorMap, discs: Iterable[Iterable[float]]) -> Array:
    """Return the (x, y) cells within any of `discs`, each of which is x, y and radius in m."""
    mask = np.zeros(floor_map.floor.shape[1:], np.uint8)
    for disc in discs:
        x, y, radius = (value / floor_map.resolution for value in disc)
        cv2.circle(mask, (int(y), int(x)), round(radius), (1,), cv2.FILLED)
    return mask.view(bool)


def mask_fires(floor_map: FloorMap, storey_index: int) -> Array:
    """Return the (x, y) cells within the keep-out radius of a fire on one storey."""
    return mask_discs(floor_map, get_storey_fires(floor_map, storey_index)[:, [0, 1, 3]].tolist())


def _list_denied_regions(queries: Iterable[Query]) -> list[Box]:
    denied = [
        query
        for query in queries
        if get_boolean_answer(query) is False and query.proposition.kind in (PERSON_IN, IN_USE)
    ]
    return [box for query in denied for box in query.proposition.regions]


def _mask_boxes(floor_map: FloorMap, storey_index: int, boxes: Iterable[Box]) -> Array:
    mask = np.zeros(floor_map.floor.shape[1:], bool)
    for box in boxes:
        mask[get_box_slices(box, floor_map.resolution)] |= covers_storey(floor_map, box, storey_index)
    return mask


def _mask_findings(floor_map: FloorMap, storey_index: int, unconfirmed_findings: Iterable[Finding]) -> Array:
    mask = np.zeros(floor_map.floor.shape[1:], bool)
    for finding in unconfirmed_findings:
        if get_point_storey(floor_map, finding.position) == storey_index:
            low, high = (tuple(np.add(finding.position, side * UNCONFIRMED_RADIUS_M)) for side in (-1, 1))
            mask[get_box_slices(Box(low, high), floor_map.resolution)] = True
    return mask


def _mask_reachable(floor_map: FloorMap, storey_index: int, status: Status | None, trajectory: Array | None) -> Array:
    """Return the cells connected to searched floor without crossing a wall, an opening, a fire or a keep-out area."""
    floor = floor_map.floor[storey_index]
    passable = (floor == Floor.UNSEEN) | (floor == Floor.SEEN) | (floor == Floor.GLIMPSED)
    passable &= ~mask_fires(floor_map, storey_index)
    if status:
        opening_storeys = get_airborne_storeys(floor_map, [opening.position for opening in status.openings])
        discs = [
            (*opening.position[:2], opening.width_m / 2 + OPENING_MARGIN_M)
            for opening, index in zip(status.openings, opening_storeys, strict=True)
            if index == storey_index
        ]
        passable &= ~mask_discs(floor_map, discs) & ~_mask_boxes(floor_map, storey_index, status.keep_out)
    side = max(round(MIN_PASSAGE_M / floor_map.resolution), 1)
    kernel = np.ones((side, side), np.uint8)  # a morphological opening; an even kernel needs mirrored anchors
    eroded = cv2.erode(passable.view(np.uint8), kernel, anchor=(0, 0))
    passable = cv2.dilate(eroded, kernel, anchor=(side - 1, side - 1)).view(bool)
    label_count, labels = cv2.connectedComponents(passable.view(np.uint8), connectivity=4)
    labels = labels.astype(np.int32, copy=False)
    is_reachable = np.bincount(labels[floor == Floor.SEEN], minlength=label_count) > 0
    if trajectory is not None and len(trajectory):
        # Floor is also searched through openings that the drone cannot pass.
        visited = get_cell_indices(floor_map, trajectory[get_airborne_storeys(floor_map, trajectory) == storey_index])
        is_reachable &= np.bincount(labels[visited], minlength=label_count) > 0
    return passable & is_reachable[labels]
