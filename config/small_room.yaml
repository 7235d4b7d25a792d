# Two rooms and one person: a mission of about half a minute.
format: 1
name: small_room
size: [10.0, 8.0, 3.0]
home: {at: [1.5, 2.0], yaw_deg: 0}
battery_s: 120
briefing:
  text: One worker is missing.
  missing: 1
people:
- {id: worker, at: [8.0, 2.0], yaw_deg: 60, pose: lying}
work_areas:
- {min: [6.8, 0.8, 0.0], max: [9.2, 3.2, 2.0]}
solids:
# The wall between the rooms, with a door 2 m wide.
- {kind: wall, min: [4.9, 0.0, 0.0], max: [5.1, 4.5, 3.0]}
- {kind: wall, min: [4.9, 6.5, 0.0], max: [5.1, 8.0, 3.0]}
- {kind: wall, min: [4.9, 4.5, 2.6], max: [5.1, 6.5, 3.0]}
- {kind: rack, min: [0.0, 7.1, 0.0], max: [3.0, 8.0, 2.4]}
- {kind: crate, min: [8.9, 6.9, 0.0], max: [9.9, 7.9, 1.0]}
