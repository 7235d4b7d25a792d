# Missions in Isaac Sim 6, on a runner of your own with an RTX GPU. See docs/isaac.md.
# It never runs for a pull request, whose code would run on that machine.
name: isaac

on:
  workflow_dispatch:
  schedule:
    - cron: "17 2 * * 1"

permissions:
  contents: read

concurrency:
  group: isaac

jobs:
  missions:
    # Without the variable there is no such runner, and the job would wait for a day.
    if: vars.ISAACSIM_PYTHON != ''
    runs-on: [self-hosted, linux, rtx]
    timeout-minutes: 180
    env:
      ISAACSIM_PYTHON: ${{ vars.ISAACSIM_PYTHON }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: make setup
      - name: Fly on the ROS graph
        run: .venv/bin/mint-ros fly config/small_room.yaml --sim isaac --out runs/graph
      - name: Fly and score
        run: >-
          .venv/bin/mint-ros campaign config/small_room.yaml config/warehouse.yaml
          --sim isaac --workers 1 --out runs/scored
      - name: Require both to succeed
        run: jq --exit-status '.rows[0].success_rate.value == 1 and (.failures | length) == 0' runs/scored/summary.json
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: isaac-runs
          path: runs/
