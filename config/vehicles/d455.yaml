# A quadrotor with a RealSense D455 fixed to its nose. Measure `mount` on your vehicle. See docs/vehicle.md.
format: 1
connection: /dev/ttyTHS1,921600  # or udpin:127.0.0.1:14540
system_id: 1
vio_topic: /visual_slam/tracking/odometry  # Isaac ROS Visual SLAM, with base_frame at the body's centre
centre_height_m: 0.1
mount:
  offset_m: [0.12, 0.0, 0.0]  # from the body's centre to the colour camera: forward, left, up
  pitch_down_deg: 10
  stabilised: false
cameras:
  depth:
    image: /camera/camera/aligned_depth_to_color/image_raw
    info: /camera/camera/aligned_depth_to_color/camera_info
  colour:
    image: /camera/camera/color/image_raw
    info: /camera/camera/color/camera_info
