"""Build the RViz markers of a mission."""

from collections.abc import Iterable

from geometry_msgs.msg import Vector3
from std_msgs.msg import ColorRGBA
from visualization_msgs.msg import Marker, MarkerArray

from mint_ros.core.geometry import Box, Point
from mint_ros.elicit.messages import Query, QueryState
from mint_ros.messages import Finding, Opening, Status
from mint_ros.nodes.message_conversion import make_header, to_xyz_message

PERSON = ColorRGBA(r=0.1, g=0.8, b=0.2, a=1.0)
POSSIBLE_PERSON = ColorRGBA(r=1.0, g=0.7, b=0.0, a=1.0)
QUERY_REGION = ColorRGBA(r=0.2, g=0.5, b=1.0, a=0.3)
KEEP_OUT = ColorRGBA(r=0.8, g=0.2, b=0.2, a=1.0)
SEARCH_HERE = ColorRGBA(r=0.0, g=0.5, b=0.55, a=1.0)
OPENING = ColorRGBA(r=0.75, g=0.08, b=0.5, a=1.0)
SPHERE_DIAMETER_M = 0.6
LINE_WIDTH_M = 0.12


def make_status_markers(status: Status) -> MarkerArray:
    """Return a sphere for each person, unconfirmed detection and opening, and an outline for each operator area."""
    return MarkerArray(
        markers=[
            _make_sphere_marker(status.t, "people", status.people, PERSON),
            _make_sphere_marker(status.t, "possible_people", status.possible_people, POSSIBLE_PERSON),
            _make_sphere_marker(status.t, "openings", status.openings, OPENING),
            _make_outline_marker(status.t, "keep_out", status.keep_out, KEEP_OUT),
            _make_outline_marker(status.t, "search_here", status.search_here, SEARCH_HERE),
        ]
    )


def make_query_markers(query: Query) -> MarkerArray:
    """Return markers that add the query's regions while it is open, and delete them otherwise."""
    action = Marker.ADD if query.state is QueryState.OPEN else Marker.DELETE
    markers = []
    for index, box in enumerate(query.proposition.regions):
        marker = Marker(
            header=make_header(query.asked_s),
            ns=f"query_{query.id}",
            id=index,
            type=Marker.CUBE,
            action=action,
            color=QUERY_REGION,
        )
        marker.pose.position = to_xyz_message((low + high) / 2 for low, high in zip(box.min, box.max, strict=True))
        marker.scale = to_xyz_message((high - low for low, high in zip(box.min, box.max, strict=True)), Vector3)
        markers.append(marker)
    return MarkerArray(markers=markers)


def _make_sphere_marker(t: float, namespace: str, findings: Iterable[Finding | Opening], colour: ColorRGBA) -> Marker:
    return _make_list_marker(
        t, namespace, Marker.SPHERE_LIST, [finding.position for finding in findings], [SPHERE_DIAMETER_M] * 3, colour
    )


def _make_outline_marker(t: float, namespace: str, boxes: Iterable[Box], colour: ColorRGBA) -> Marker:
    endpoints = []
    for box in boxes:
        (west, south, bottom_z), (east, north, _) = box.min, box.max
        corners = [(west, south), (east, south), (east, north), (west, north)]
        endpoints += [(*corners[index], max(bottom_z, 0.0) + LINE_WIDTH_M) for index in (0, 1, 1, 2, 2, 3, 3, 0)]
    return _make_list_marker(t, namespace, Marker.LINE_LIST, endpoints, [LINE_WIDTH_M, 0, 0], colour)


def _make_list_marker(
    t: float, namespace: str, marker_type: int, points: list[Point], scale: list[float], colour: ColorRGBA
) -> Marker:
    return Marker(
        header=make_header(t),
        ns=namespace,
        type=marker_type,
        action=Marker.ADD if points else Marker.DELETE,
        points=[to_xyz_message(point) for point in points],
        scale=to_xyz_message(scale, Vector3),
        color=colour,
    )
