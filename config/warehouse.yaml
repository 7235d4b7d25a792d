# A forklift burns in a warehouse. A wall divides the building between the take-off pad and the injured worker. The
# direct passage is full of smoke, which hides a stack of crates; the alternative is a door at the north end.
format: 1
name: warehouse
size: [24.0, 20.0, 4.0]
home: {at: [3.0, 4.0], yaw_deg: 0}
battery_s: 240
briefing:
  text: A forklift is on fire and two workers are missing. One is injured, and was last seen near the loading bay.
  missing: 2
  last_seen:
  - {at: [20.0, 4.0], radius: 3.0}
people:
- {id: injured, at: [20.5, 3.2], yaw_deg: 140, pose: lying}
- {id: hidden, at: [22.4, 17.6], yaw_deg: 200, pose: sitting}
work_areas:
- {min: [19.0, 2.0, 0.0], max: [22.0, 5.0, 2.0]}  # the loading bay
- {min: [20.8, 16.4, 0.0], max: [23.6, 19.2, 2.0]}  # the office
decoys:
- {kind: heater, at: [7.0, 13.2], size: [0.7, 0.4, 0.6]}
- {kind: coveralls, at: [15.0, 13.6], size: [1.6, 0.6, 0.16]}
fires:
- {at: [17.0, 8.4, 1.5], radius: 1.8}
smoke:
- {min: [10.0, 2.6, 0.0], max: [14.0, 5.4, 4.0], density: 1.4}
solids:
# The dividing wall, with the passage at y = 2.6 to 5.4 and the north door at y = 16.4 to 18.6.
- {kind: wall, min: [11.9, 0.0, 0.0], max: [12.1, 2.4, 4.0]}
- {kind: wall, min: [11.9, 5.6, 0.0], max: [12.1, 16.4, 4.0]}
- {kind: wall, min: [11.9, 18.6, 0.0], max: [12.1, 20.0, 4.0]}
- {kind: wall, min: [11.9, 16.4, 2.8], max: [12.1, 18.6, 4.0]}
# The passage, and the crates that block it. Remove them to make the direct route passable.
- {kind: wall, min: [10.0, 2.4, 0.0], max: [14.0, 2.6, 4.0]}
- {kind: wall, min: [10.0, 5.4, 0.0], max: [14.0, 5.6, 4.0]}
- {kind: crate, min: [12.0, 2.6, 0.0], max: [13.0, 5.4, 4.0]}
# The office, in the north-east corner; its door faces south.
- {kind: wall, min: [18.4, 14.8, 0.0], max: [18.6, 20.0, 4.0]}
- {kind: wall, min: [18.6, 14.8, 0.0], max: [19.2, 15.0, 4.0]}
- {kind: wall, min: [21.2, 14.8, 0.0], max: [24.0, 15.0, 4.0]}
- {kind: wall, min: [19.2, 14.8, 2.8], max: [21.2, 15.0, 4.0]}
# The store room, in the north-west corner; its door faces east.
- {kind: wall, min: [0.0, 14.8, 0.0], max: [5.6, 15.0, 4.0]}
- {kind: wall, min: [5.4, 15.0, 0.0], max: [5.6, 16.4, 4.0]}
- {kind: wall, min: [5.4, 18.4, 0.0], max: [5.6, 20.0, 4.0]}
- {kind: wall, min: [5.4, 16.4, 2.8], max: [5.6, 18.4, 4.0]}
- {kind: rack, min: [0.0, 7.6, 0.0], max: [6.0, 8.6, 3.4]}
- {kind: rack, min: [0.0, 11.2, 0.0], max: [6.0, 12.2, 3.4]}
- {kind: rack, min: [3.0, 0.0, 0.0], max: [9.6, 1.0, 3.4]}
- {kind: rack, min: [12.1, 7.0, 0.0], max: [13.1, 12.4, 3.4]}
- {kind: rack, min: [23.0, 6.5, 0.0], max: [24.0, 13.0, 3.4]}
- {kind: crate, min: [10.6, 7.0, 0.0], max: [11.8, 8.2, 1.1]}
- {kind: crate, min: [0.3, 18.4, 0.0], max: [1.5, 19.6, 1.2]}
- {kind: crate, min: [15.5, 0.2, 0.0], max: [17.9, 1.4, 1.2]}
- {kind: forklift, min: [16.0, 7.8, 0.0], max: [18.4, 9.0, 2.1]}
