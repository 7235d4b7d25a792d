"""The names of a mission's nodes. `mint_ros.graph` defines what each one runs."""

SIMULATOR = "simulator"
CAMERA = "camera"
VEHICLE = "vehicle"
VIDEO = "video"
PERCEPTION = "perception"
PLANNER = "planner"
MINT = "mint"
OPERATOR = "operator"
FLIGHT = "flight"
RECORDER = "recorder"
SPLATS = "splats"

ALL = (SIMULATOR, CAMERA, VEHICLE, VIDEO, PERCEPTION, PLANNER, MINT, OPERATOR, FLIGHT, RECORDER, SPLATS)
# They write their files even when they are stopped during start-up.
OUTPUT_WRITERS = (RECORDER, SPLATS)
