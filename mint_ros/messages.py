"""The messages between the drone's components. Times are seconds on the mission clock; angles are radians.

Questions and answers are in `mint_ros.elicit.messages`.
"""

from dataclasses import dataclass
from enum import Enum, IntEnum

from mint_ros.core import airframe
from mint_ros.core.geometry import Array, Box, Pinhole, Point


@dataclass(frozen=True)
class Odometry:
    """The drone's estimated pose and velocity, in the world frame."""

    t: float
    position: Array  # (3,) m
    velocity: Array  # (3,) m/s
    yaw: float
    roll: float = 0.0  # of the body, after yaw and pitch; positive lowers its right side
    pitch: float = 0.0  # positive lowers its nose


@dataclass(frozen=True)
class VisualOdometry(Odometry):
    """The body's pose by visual-inertial odometry, in any frame whose z points up."""


@dataclass(frozen=True)
class Battery:
    """The remaining charge; a `fraction` of 1 lasts for the brief's `battery_s`."""

    t: float
    fraction: float


@dataclass(frozen=True)
class Picture:
    """An image and its camera's intrinsics."""

    pixels: Array
    camera: Pinhole


@dataclass(frozen=True)
class Frame:
    """Images taken at one instant from one optical centre. Their sizes may differ."""

    t: float
    depth: Picture  # (h, w) float32, m along the optical axis; +inf is out of range, NaN and -inf are invalid
    # (h, w) uint8, aligned with `depth`; values below WEAK_RETURN are returns from smoke
    confidence: Array | None = None
    thermal: Picture | None = None  # (h, w) float32, degrees Celsius
    colour: Picture | None = None  # (h, w, 3) uint8 RGB; comes at a lower rate


WEAK_RETURN = 128


@dataclass(frozen=True)
class Setpoint:
    """The velocity to fly at, in the world frame. On the ground, the motors idle until it points upward."""

    t: float
    velocity: Array  # (3,) m/s
    yaw_rate: float  # rad/s


@dataclass(frozen=True)
class GimbalCommand:
    """The target pitch of the camera gimbal."""

    t: float
    pitch: float  # rad, up is positive


@dataclass(frozen=True)
class GimbalState:
    """The measured pitch of the camera gimbal."""

    t: float
    pitch: float  # rad, up is positive


class Voxel(IntEnum):
    """The occupancy state of a voxel."""

    UNKNOWN = 0
    FREE = 1
    OCCUPIED = 2


@dataclass(frozen=True)
class Surroundings:
    """The local map for the collision monitor, in the map frame. `t` is the stamp of its newest frame."""

    t: float
    origin: Array  # (3,) m, the lowest corner of voxel [0, 0, 0]
    resolution: float  # m
    voxels: Array  # (x, y, z) uint8 Voxel
    points: Array  # (n, 3) float32 m, one measured surface point in each occupied voxel
    keep_out: Array  # (n, 7) float32 m, capsules round fires and people: both ends of the axis, and the radius
    in_smoke: bool
    ground_z: float = 0.0  # m, the height of the surface under the drone
    shift: Point = (0.0, 0.0, 0.0)  # m, map-to-odometry translation: odometry + shift is the position in the map frame
    radius: float = airframe.RADIUS_M  # m, of the drone
    top_speed: float = airframe.MAX_SPEED_MPS  # m/s, the maximum speed at which person detection keeps up


@dataclass(frozen=True)
class MapUpdate:
    """The blocks of the 3D map that have changed. `mint_ros.mapping.grid.CellGrid` assembles them."""

    t: float
    resolution: float  # m, the edge of a cell
    blocks: Array  # (n, 3) int32 block indices
    cells: Array  # (n, 3, 4, 4, 4) uint8: the channels of `CellGrid.channels`, for each block
    storey_heights: Array  # (storeys,) float32 m, ascending
    fires: Array  # (n, 4) float32 m: the centre, and the radius to keep out of
    keep_out: Array  # (n, 7) float32, as in Surroundings; the fires' capsules come first
    shift: Point = (0.0, 0.0, 0.0)  # as in Surroundings


class Floor(IntEnum):
    """The search state of a floor cell."""

    UNSEEN = 0
    SEEN = 1  # a person here would have been detected
    SOLID = 2
    GLIMPSED = 3  # in the depth camera's view, but too distant or too briefly to exclude a person
    OUTSIDE = 4  # outside the brief's outline
    VOID = 5  # open air with no floor on this storey, as beside a mezzanine


@dataclass(frozen=True)
class FloorMap:
    """A plan of each storey, from the 3D map. Cell [s, i, j] is centred on (i + 0.5, j + 0.5) * resolution."""

    t: float
    resolution: float  # m
    storey_heights: Array  # (storeys,) float32 m, of each floor found so far, ascending; the first is 0
    floor: Array  # (storeys, x, y) uint8 Floor
    elevation: Array  # (storeys, x, y) uint8 cm above the storey's floor, of the surface that `floor` describes
    smoke: Array  # (storeys, x, y) bool
    fires: Array  # (n, 4) float32, as in MapUpdate
    shift: Point = (0.0, 0.0, 0.0)  # as in Surroundings


@dataclass(frozen=True)
class Track:
    """A tracked object that may be a person."""

    id: int
    position: Point  # m, the centre of the body
    size: Point  # m, its extent along x, y and z
    confidence: float  # probability that it is a person, from the sensors alone
    inspected: bool  # the detectors have evaluated it at close range, with its centre in view
    picture: bytes  # JPEG of the best view, with the object outlined
    walking: bool = False  # when last seen


@dataclass(frozen=True)
class Tracks:
    """Every track so far. Ids are stable."""

    t: float
    tracks: tuple[Track, ...]
    alarms: tuple[str, ...] = ()  # the Faults that limit the detectors


@dataclass(frozen=True)
class Route:
    """The planned path. An empty route means hover. One that ends on the ground needs `Status.is_landing`."""

    t: float
    points: Array  # (n, 3) m
    yaws: Array  # (n,) rad, the camera's heading at each point
    pitches: Array | None = None  # (n,) of the camera, up is positive; None leaves it at rest


class Phase(str, Enum):
    """The phase of the mission."""

    WAITING = "waiting"
    SEARCHING = "searching"
    INSPECTING = "inspecting"
    HOLDING = "holding"
    RETURNING = "returning"
    LANDED = "landed"


class Outcome:
    """Why a search ended."""

    SEARCHED_ALL_IT_COULD = "searched_all_it_could"  # all that is visible from reachable space
    FOUND_EVERYONE = "found_everyone"  # the briefing's count was reached, with `stop_at_count`
    LOW_BATTERY = "low_battery"
    RECALLED = "recalled"
    ORDERED_TO_LAND = "ordered_to_land"
    FORCED_LANDING = "forced_landing"  # a landing that the planner did not request
    FAILSAFE = "failsafe"  # a fault aborted the search; the alarms identify it
    INTERRUPTED = "interrupted"  # the record ends before the landing


class Fault:
    """The names of the alarms."""

    STALE_ODOMETRY = "stale_odometry"
    STALE_DEPTH = "stale_depth"
    STALE_THERMAL = "stale_thermal"
    STALE_COLOUR = "stale_colour"
    LOW_THERMAL_CONTRAST = "low_thermal_contrast"
    LOW_VISIBILITY = "low_visibility"
    STALE_BATTERY = "stale_battery"
    POSE_JUMP = "pose_jump"
    OPERATOR_LINK_LOST = "operator_link_lost"
    LOW_BATTERY = "low_battery"
    CRITICAL_BATTERY = "critical_battery"
    NO_ROUTE = "no_route"
    # The next three occur only without a thermal camera.
    SMOKE_NOT_ENTERED = "smoke_not_entered"  # dense smoke is mapped, and the drone keeps out of it
    SMOKE_ENTRY_ORDERED = "smoke_entry_ordered"  # the operator has accepted the risk of undetected fire
    CREEPING_IN_SMOKE = "creeping_in_smoke"  # the flight node limits the speed
    DEAD_NODE = "dead_node"  # followed by ": " and the node's name
    DEAD_PLANNER = "dead_node: planner"


@dataclass(frozen=True)
class FlightState:
    """The state of the flight node's failsafes."""

    t: float
    alarms: tuple[str, ...] = ()  # Faults
    landing: bool = False  # the failsafes have taken control permanently
    landed: bool = False


@dataclass(frozen=True)
class Heartbeat:
    """A liveness signal from a node, a camera or a ground station."""

    source: str = "ground"
    t: float = 0.0  # the source's stamp, if it has one; a repeated stamp does not count as a heartbeat


@dataclass(frozen=True)
class Instruction:
    """Free text from the operator, such as "someone may be in the north-east office"."""

    text: str


@dataclass(frozen=True)
class Proposals:
    """Outcome counts of the language model's path proposals."""

    reason: str = ""  # the model's rationale for the active path; empty while the geometric planner is active
    accepted: int = 0
    repaired: int = 0
    rejected: int = 0  # by path validation, or because the reply was not a path
    unanswered: int = 0  # the server was unavailable or timed out


@dataclass(frozen=True)
class Finding:
    """A confirmed or unconfirmed person detection, as reported to the rescue team."""

    id: int  # of its track
    position: Point
    confidence: float
    time_s: float
    picture: bytes  # JPEG


class Obstruction:
    """Why the drone could not pass an opening."""

    WIDTH = "width"
    SMOKE = "smoke"
    FIRE = "fire"
    PERSON = "person"
    KEEP_OUT = "keep_out"  # the operator's area
    BLOCKED = "blocked"  # the map shows a path, but the drone made no progress on it


@dataclass(frozen=True)
class Opening:
    """A door, gap or stair that leads to unsearched space, and that the drone could not pass."""

    position: Point  # m, of its narrowest point
    reason: str  # an Obstruction
    width_m: float  # as measured there
    is_stair: bool = False


@dataclass(frozen=True)
class Status:
    """The state of the mission. It is over once `phase` is LANDED."""

    t: float
    phase: Phase
    outcome: str  # an Outcome; empty until the search has ended
    home_s: float  # flight time needed to return home and land, reserve included
    people: tuple[Finding, ...]
    possible_people: tuple[Finding, ...]
    keep_out: tuple[Box, ...] = ()  # the operator's areas
    search_here: tuple[Box, ...] = ()
    alarms: tuple[str, ...] = ()  # the active Faults
    proposals: Proposals = Proposals()
    given_up: tuple[Point, ...] = ()  # abandoned floor patches, which remained unseen from their viewpoints
    openings: tuple[Opening, ...] = ()
    search_complete: bool = False  # no opening, stair or surface that could hide a person is unsearched
    is_landing: bool = False  # the route leads down onto a landing site, so the collision monitor allows the touchdown


class CommandType(str, Enum):
    """The type of an operator command."""

    HOLD = "hold"
    RESUME = "resume"
    RETURN = "return"
    LAND = "land"  # on the nearest floor that has been seen to be clear
    SEARCH_HERE = "search_here"
    KEEP_OUT = "keep_out"
    CLEAR_AREAS = "clear_areas"
    CONFIRM = "confirm"
    REJECT = "reject"
    ENTER_SMOKE = "enter_smoke"  # without a thermal camera, at the risk of undetected fire
    AVOID_SMOKE = "avoid_smoke"  # revokes ENTER_SMOKE


@dataclass(frozen=True)
class Command:
    """An operator command, with the region or the track that it applies to."""

    order: CommandType
    region: Box = Box((0.0, 0.0, 0.0), (0.0, 0.0, 0.0))  # noqa: RUF009 (frozen); see `expand_to_storeys`
    track: int = 0


@dataclass(frozen=True)
class ArmOrder:
    """The operator's command to arm the motors and take off."""

    t: float


class Stage(str, Enum):
    """The state of the autopilot link's state machine."""

    NOT_READY = "not_ready"
    READY = "ready"  # for an ArmOrder
    ARMING = "arming"
    TAKING_OFF = "taking_off"
    FLYING = "flying"
    LANDING = "landing"
    LANDED = "landed"
    RELEASED = "released"  # control was handed to the pilot permanently


@dataclass(frozen=True)
class VehicleState:
    """The state of the link to an autopilot."""

    t: float
    stage: Stage
    reason: str  # human-readable; empty when there is no fault


@dataclass(frozen=True)
class CameraState:
    """Whether every camera of the vehicle file delivers usable images."""

    fault: str  # human-readable; empty when there is none


@dataclass(frozen=True)
class ColourVideo:
    """A compressed colour image for a ground station."""

    t: float
    data: bytes  # JPEG


@dataclass(frozen=True)
class ThermalVideo:
    """A compressed thermal image for a ground station."""

    t: float
    data: bytes  # 16-bit PNG, in hundredths of a kelvin
