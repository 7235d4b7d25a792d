"""Thin rclpy adapters that run the components as ROS nodes."""
