# The package as a ROS 2 user builds it: rosdep, colcon, then the launch tests against the installed copy.
name: jazzy

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  colcon:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    container:
      image: ros:jazzy-ros-base
      options: --shm-size=1g # each node takes 5 MB
    defaults:
      run:
        shell: bash
    env:
      PIP_EXTRA_INDEX_URL: https://download.pytorch.org/whl/cpu
    steps:
      - uses: actions/checkout@v5
        with:
          path: src/mint_ros
          persist-credentials: false
      - name: System and ROS dependencies
        run: |
          apt-get update
          rosdep update --rosdistro jazzy
          rosdep install -y --rosdistro jazzy --ignore-src --from-paths src/mint_ros src/mint_ros/mint_msgs
          cd src/mint_ros
          sh requirements/install-system.sh
      - name: Python dependencies
        run: |
          python3 -m venv --system-site-packages /opt/venv
          /opt/venv/bin/pip install --constraint src/mint_ros/requirements/pins.txt './src/mint_ros[dev]'
          /opt/venv/bin/pip uninstall --yes mint_ros
      - name: Build
        # Through the environment's Python, which the installed scripts will then use.
        run: |
          source /opt/ros/jazzy/setup.bash
          /opt/venv/bin/python -m colcon build --base-paths src src/mint_ros/mint_msgs
      - name: Test
        # Without the import, the launch tests would be skipped and the job would pass.
        run: |
          source install/setup.bash
          /opt/venv/bin/python -c 'import launch_pytest'
          /opt/venv/bin/pytest src/mint_ros/test/{bringup/test_{launch,vehicle},nodes/test_{ros_messages,component_node,network}}.py
