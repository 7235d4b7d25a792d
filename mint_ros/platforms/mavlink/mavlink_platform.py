"""The vehicle node's component: sends setpoints and visual odometry to the autopilot; publishes pose and battery."""

import logging
import math
from collections.abc import Iterator

import numpy as np
from pymavlink.dialects.v20 import ardupilotmega as mavlink

from mint_ros.component import Component
from mint_ros.core import airframe
from mint_ros.core.brief import Brief
from mint_ros.core.vehicle import load_vehicle
from mint_ros.messages import (
    ArmOrder,
    Battery,
    CameraState,
    Frame,
    Odometry,
    Setpoint,
    Stage,
    VehicleState,
    VisualOdometry,
)
from mint_ros.platforms.mavlink import frames, prearm_checks
from mint_ros.platforms.mavlink.autopilot_client import AutopilotClient
from mint_ros.platforms.mavlink.connection import PORT_FILE, MavlinkConnection
from mint_ros.platforms.mavlink.firmware_profiles import FIRMWARE_PROFILES
from mint_ros.settings import Settings

ARM_COMMAND_MAX_AGE_S = 3.0  # an older arm command may no longer reflect the operator's intent
ARMING_TIMEOUT_S = 20.0
CAMERA_STATE_TIMEOUT_S = 3.0
TAKE_OFF_HEIGHT_M, AIRBORNE_HEIGHT_M, TAKE_OFF_TIMEOUT_S = 0.7, 0.35, 10.0  # above the pad
LAND_MODE_BELOW_M = 0.12  # above the pad
SETPOINT_TIMEOUT_S, POSITION_TIMEOUT_S = 5.0, 2.0  # until it lands; it brakes after MESSAGE_TIMEOUT_S
MAX_HOME_DISTANCE_M = 0.3
SIMULATED_CENTRE_HEIGHT_M = 0.1
HOVER_VELOCITY = np.zeros(3)
DESCENT_VELOCITY = np.array([0.0, 0.0, -0.4])  # m/s
CONTROLLED_STAGES = (Stage.TAKING_OFF, Stage.FLYING, Stage.LANDING)

log = logging.getLogger(__name__)


class MavlinkPlatform(Component):
    """Arms once, on the operator's command. After an external mode change, it sends no further commands.

    The drone's pose at the arm command becomes the brief's `home`. No odometry is published before that, so nothing
    is mapped while the crew handles the drone.
    """

    is_simulated = False
    listens = (Setpoint, VisualOdometry, ArmOrder, CameraState)
    says = (Odometry, Battery, VehicleState)
    period_s = 0.05

    def __init__(self, brief: Brief, settings: Settings) -> None:
        self.stage, self.reason = Stage.NOT_READY, "starting"
        self._settings, self._firmware_profile = settings, FIRMWARE_PROFILES[settings.autopilot]
        self._client: AutopilotClient | None = None
        height_m = SIMULATED_CENTRE_HEIGHT_M
        if settings.sim == "none":
            assert settings.vehicle
            vehicle = load_vehicle(settings.vehicle)
            self._client, height_m = self._open_client(vehicle.connection, vehicle.system_id), vehicle.centre_height_m
        self._home, self._home_yaw = np.array([*brief.home.at, height_m]), math.radians(brief.home.yaw_deg)
        self._autopilot_to_map: frames.YawTransform | None = None
        self._setpoint: Setpoint | None = None
        self._vio: VisualOdometry | None = None
        self._camera_fault, self._camera_state_s = "", -math.inf
        self._vio_sent_s = self._pose_published_s = self._reported_s = -math.inf
        self._now = self._stage_entered_s = self._navigating_s = 0.0
        self._reported_state = (self.stage, self.reason)
        self._arming_error = ""  # why the last attempt to arm failed
        self._was_guided = self._arm_sent = self._has_flown = False

    @property
    def armed(self) -> bool:
        """Whether the autopilot's last heartbeat reported that it is armed."""
        return bool(self._client and self._client.armed)

    @property
    def alarms(self) -> tuple[str, ...]:
        """The active fault, for /diagnostics. During arming, `reason` is a pending condition and not a fault."""
        return (self.reason,) if self.reason and self.stage is not Stage.ARMING else ()

    def receive(self, message: object) -> None:
        match message:
            case Setpoint() if np.isfinite([*message.velocity, message.yaw_rate]).all():
                self._setpoint = message
            case VisualOdometry() if message.t <= self._now + prearm_checks.MESSAGE_TIMEOUT_S:
                self._vio = message
            case CameraState():
                self._camera_fault, self._camera_state_s = message.fault, self._now
            case ArmOrder():
                is_expired = abs(self._now - message.t) > ARM_COMMAND_MAX_AGE_S
                if (
                    rejection_reason := "the order is not stamped with the present mission time"
                    if is_expired
                    else self.request_arming()
                ):
                    log.warning("Not arming: %s", rejection_reason)

    def request_arming(self) -> str:
        """Start arming. Return the reason for a rejection, which is not retried, or an empty string on success."""
        if self.stage is not Stage.READY or self._autopilot.pose is None:
            return self.reason if self.stage is Stage.NOT_READY else f"cannot arm in stage {self.stage.value}"
        self._autopilot_to_map = self._autopilot_to_map or frames.YawTransform.from_poses(
            self._autopilot.pose, self._home, self._home_yaw
        )
        self._was_guided = self._arm_sent = False
        self._enter_stage(Stage.ARMING)
        return ""

    def end_flight(self) -> None:
        """Land if the drone is flying, and reject all later arm commands."""
        if self.stage in (Stage.TAKING_OFF, Stage.FLYING):
            self._enter_stage(Stage.LANDING, "the mission has ended")
        elif self.stage in (Stage.NOT_READY, Stage.READY, Stage.ARMING):
            if self.stage is Stage.ARMING:
                self._abort_arming("")
            self._enter_stage(Stage.LANDED, "the mission has ended")

    def step(self, now: float) -> list[object]:
        self._now, autopilot = now, self._autopilot
        autopilot.exchange_messages(now)
        if self._vio and self._vio.t > self._vio_sent_s:
            self._vio_sent_s = self._vio.t
            autopilot.connection.mav.send(frames.encode_odometry(self._vio))
        if autopilot.has_valid_position and autopilot.pose and self._vio:
            self._navigating_s = min(autopilot.pose.t, self._vio.t)
        if self.stage in (Stage.NOT_READY, Stage.READY):
            fault = self._find_prearm_fault()
            self.stage, self.reason = (Stage.NOT_READY, fault) if fault else (Stage.READY, self._arming_error)
        elif self.stage is Stage.ARMING:
            self._step_arming()
        if self.stage in CONTROLLED_STAGES:
            self._step_flight()
        return list(self._generate_state_messages())

    def close(self) -> None:
        if self._client:
            self.end_flight()
            self.step(self._now)
            self._client.connection.close()
            self._client = None

    @property
    def _autopilot(self) -> AutopilotClient:
        """The client, opened on first use: a simulated autopilot exists only after the clock has started."""
        if self._client is None:
            self._client = self._open_client(f"udpout:127.0.0.1:{int((self._settings.out / PORT_FILE).read_text())}", 1)
        return self._client

    def _open_client(self, connection: str, system_id: int) -> AutopilotClient:
        return AutopilotClient(
            MavlinkConnection(connection, system_id, mavlink.MAV_COMP_ID_ONBOARD_COMPUTER),
            self._firmware_profile,
            system_id,
        )

    @property
    def _pose(self) -> Odometry | None:
        """The pose in the map frame."""
        return (
            self._autopilot_to_map.transform_pose(self._autopilot.pose)
            if self._autopilot_to_map and self._autopilot.pose
            else None
        )

    @property
    def _current_setpoint(self) -> Setpoint | None:
        return (
            self._setpoint
            if self._setpoint and self._now - self._setpoint.t <= prearm_checks.MESSAGE_TIMEOUT_S
            else None
        )

    def _enter_stage(self, stage: Stage, reason: str = "") -> None:
        self.stage, self.reason, self._stage_entered_s = stage, reason, self._now
        if self._client:
            self._client.clear_commands()

    def _find_prearm_fault(self) -> str:
        if (pose := self._pose) and math.dist(pose.position, self._home) > MAX_HOME_DISTANCE_M:
            return "the drone has left the pad since the first order to arm: put it back, or start again"
        return prearm_checks.find_prearm_fault(self._now, self._autopilot, self._vio) or self._find_camera_fault()

    def _find_camera_fault(self) -> str:
        has_camera_node = self._settings.sim == "none" and Frame not in self.says
        if has_camera_node and self._now - self._camera_state_s > CAMERA_STATE_TIMEOUT_S:
            return "the camera node has not reported its state: wait for it to start, or check its log"
        return self._camera_fault

    def _step_arming(self) -> None:
        """Advance the arming sequence. It waits for a climb setpoint, which shows that camera, map and monitor work."""
        autopilot, guided = self._autopilot, self._firmware_profile.guided
        elapsed_s, is_guided = self._now - self._stage_entered_s, autopilot.mode == guided.custom_mode
        if self._arm_sent and autopilot.armed:
            self._enter_stage(Stage.TAKING_OFF if self._firmware_profile.needs_take_off_command else Stage.FLYING)
            return
        if (
            fault := "the pilot has changed the mode"
            if self._was_guided and not is_guided
            else self._find_prearm_fault()
        ):
            self._abort_arming(fault)
            return
        self._was_guided, result = is_guided, None
        if self._firmware_profile.priming_s:
            autopilot.send_setpoint(HOVER_VELOCITY, 0.0)
        if not (self._current_setpoint and self._current_setpoint.velocity[2] > 0):
            self.reason = "the planner has not asked to take off; it needs depth images and a search area"
        elif not is_guided or elapsed_s < self._firmware_profile.priming_s:
            self.reason = f"{self._firmware_profile.name} has not entered {guided.name}"
            result = autopilot.set_mode(guided) if elapsed_s >= self._firmware_profile.priming_s else None
        else:
            self.reason, self._arm_sent = f"{self._firmware_profile.name} has not armed", True
            result = autopilot.send_command(mavlink.MAV_CMD_COMPONENT_ARM_DISARM, 1)
        if result not in (None, mavlink.MAV_RESULT_ACCEPTED) or elapsed_s > ARMING_TIMEOUT_S:
            self._abort_arming(f"{self.reason}: {autopilot.last_warning}" if autopilot.last_warning else self.reason)

    def _abort_arming(self, reason: str) -> None:
        if self._arm_sent:  # it may still arm. Both firmwares reject a disarm in the air
            self._autopilot.send_command(mavlink.MAV_CMD_COMPONENT_ARM_DISARM, 0)
        self._arming_error = f"the last attempt failed: {reason}"
        self._enter_stage(Stage.NOT_READY, self._arming_error)

    def _step_flight(self) -> None:
        autopilot, profile, pose = self._autopilot, self._firmware_profile, self._pose
        assert pose and self._autopilot_to_map
        height_m = pose.position[2] - self._home[2]
        self._has_flown |= height_m > AIRBORNE_HEIGHT_M
        if not autopilot.armed:
            self._enter_stage(
                Stage.LANDED, self.reason if self.stage is Stage.LANDING else "the autopilot has disarmed"
            )
        elif self.stage is Stage.LANDING and autopilot.mode == profile.land.custom_mode:
            self._was_guided = False  # so that a return to the guided mode is attributed to the pilot
        elif autopilot.mode != profile.guided.custom_mode or not self._was_guided:
            self._enter_stage(Stage.RELEASED, f"the pilot, or a failsafe of {profile.name}, has changed the mode")
        elif self.stage is Stage.LANDING:
            # Only in the step that received a heartbeat: an older one may predate a takeover by the pilot.
            if autopilot.get_latest_message("HEARTBEAT", 0.0):
                autopilot.set_mode(profile.land)
            autopilot.send_setpoint(DESCENT_VELOCITY, 0.0)
        elif fault := self._find_flight_fault():
            self._enter_stage(Stage.LANDING, fault)
        elif self.stage is Stage.TAKING_OFF:
            # A setpoint would cancel the take-off.
            result = autopilot.send_command(mavlink.MAV_CMD_NAV_TAKEOFF, 0, 0, 0, 0, 0, 0, TAKE_OFF_HEIGHT_M)
            if self._has_flown:
                self._enter_stage(Stage.FLYING)
            elif (
                result not in (None, mavlink.MAV_RESULT_ACCEPTED)
                or self._now - self._stage_entered_s > TAKE_OFF_TIMEOUT_S
            ):
                self._enter_stage(Stage.LANDING, f"{profile.name} did not take off")
        elif (setpoint := self._current_setpoint) and self._now - self._navigating_s <= prearm_checks.MESSAGE_TIMEOUT_S:
            scale = airframe.MAX_SPEED_MPS / max(math.hypot(*setpoint.velocity), airframe.MAX_SPEED_MPS)
            max_yaw_rate = math.radians(airframe.MAX_YAW_RATE_DPS)
            autopilot.send_setpoint(
                self._autopilot_to_map.inverse_rotate_vector(setpoint.velocity * scale),
                np.clip(setpoint.yaw_rate, -max_yaw_rate, max_yaw_rate),
            )
            if self._has_flown and setpoint.velocity[2] < 0 and height_m < LAND_MODE_BELOW_M:
                self._enter_stage(Stage.LANDING)
        else:
            autopilot.send_setpoint(HOVER_VELOCITY, 0.0)

    def _find_flight_fault(self) -> str:
        assert self._vio and self._setpoint
        if self._now - self._vio.t > POSITION_TIMEOUT_S:
            return "the visual-inertial odometry has stopped"
        if self._now - self._navigating_s > POSITION_TIMEOUT_S:
            return "the autopilot has stopped giving a position"
        if self._autopilot.battery_fraction is None:
            return "the autopilot has stopped giving the battery's charge"
        return "the setpoints have stopped" if self._now - self._setpoint.t > SETPOINT_TIMEOUT_S else ""

    def _generate_state_messages(self) -> Iterator[object]:
        if (pose := self._pose) and pose.t > self._pose_published_s:
            self._pose_published_s = pose.t
            yield pose
        has_changed = (self.stage, self.reason) != self._reported_state
        if has_changed and self.stage is not Stage.ARMING:
            log.info("%s", ": ".join(filter(None, [self.stage.value.replace("_", " ").capitalize(), self.reason])))
        if has_changed or self._now - self._reported_s >= 1.0:
            self._reported_state, self._reported_s = (self.stage, self.reason), self._now
            yield VehicleState(self._now, self.stage, self.reason)
            if (battery_fraction := self._autopilot.battery_fraction) is not None:
                yield Battery(self._now, battery_fraction)
