"""Physical constants of the drone, shared by the flight software and the simulator."""

RADIUS_M = 0.25
MIN_RADIUS_M = 0.1
MAX_SPEED_MPS = 2.0
MAX_ACCELERATION_MPS2 = 3.0
MAX_YAW_RATE_DPS = 120.0

# A cylinder above the launch pad that is assumed to be free space.
PAD_RADIUS_M = 0.75
PAD_HEIGHT_M = 2.0

# One stabilised gimbal at the drone's centre carries all cameras. It follows the yaw, and pitches only on command.
CAMERA_FOV_DEG = (87.0, 71.0)
CAMERA_PITCH_DOWN_DEG = 10.0  # at rest
GIMBAL_PITCH_RANGE_DEG = (-80.0, 60.0)  # up is positive
GIMBAL_RATE_DPS = 90.0
DEPTH_RANGE_M = (0.3, 8.0)
# The standard deviation of depth z is DEPTH_NOISE_M + DEPTH_NOISE_PER_M * z**2.
DEPTH_NOISE_M = 0.005
DEPTH_NOISE_PER_M = 0.002
