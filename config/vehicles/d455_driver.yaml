# ros2 launch realsense2_camera rs_launch.py config_file:=/path/to/this/file
# Depth is aligned to colour, so that both have the same optical centre and timestamp.
align_depth.enable: true
enable_sync: true
rgb_camera.color_profile: 640x360x30
depth_module.depth_profile: 640x360x30
# The stereo pair and the IMU, for visual-inertial odometry.
enable_infra1: true
enable_infra2: true
depth_module.infra_profile: 640x360x30
enable_gyro: true
enable_accel: true
unite_imu_method: 2
# The IR projector's pattern moves with the drone, and odometry would track it as features.
depth_module.emitter_enabled: 0
