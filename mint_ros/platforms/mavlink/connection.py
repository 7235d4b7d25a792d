"""MAVLink 2 over a serial port or UDP, with non-blocking reads."""

from collections.abc import Iterator
from typing import Any

from pymavlink import mavutil
from pymavlink.dialects.v20 import ardupilotmega as mavlink

from mint_ros.errors import InputError

# A simulated autopilot writes its UDP port to this file in the run directory.
PORT_FILE = "mavlink.port"
MAX_READS_PER_STEP = 200  # so that a flood cannot stop the setpoints
READ_BYTES = 4096


class MavlinkConnection:
    """One end of a connection. Send through `mav`, as in `wire.mav.heartbeat_send(...)`."""

    def __init__(self, connection: str, system_id: int, component_id: int) -> None:
        try:
            self._port = mavutil.mavlink_connection(connection)
        except OSError as error:
            raise InputError(f"connection: cannot open {connection} ({error}). Check the cable and the name") from None
        # mavutil's own codec uses MAVLink 1 until it receives version 2, and ODOMETRY exists only in version 2.
        self.mav = mavlink.MAVLink(self._port, system_id, component_id)
        self.mav.robust_parsing = True

    @property
    def udp_port(self) -> int:
        """The local port, which the system chose if `connection` gave 0."""
        return self._port.port.getsockname()[1]

    def read_messages(self) -> Iterator[Any]:
        """Yield the received messages, skipping corrupt data."""
        for _ in range(MAX_READS_PER_STEP):
            if not (data := self._port.recv(READ_BYTES)):
                return
            yield from (message for message in self.mav.parse_buffer(data) or () if message.get_type() != "BAD_DATA")

    def close(self) -> None:
        self._port.close()
