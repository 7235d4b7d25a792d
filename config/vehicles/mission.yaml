# A first flight of a real drone, in one room. `mint-ros incident` writes a file like this from a sketch.
format: 1
name: first_flight
size: [10.0, 8.0, 2.5]  # m, the geofence box, whose corner is the origin of the map frame
home: {at: [1.5, 4.0], yaw_deg: 0}  # the drone's position (m) and heading in that box when it is armed
battery_s: 300  # flight time on a full battery. Measure it in a hover, and subtract 20%
briefing:
  text: A training dummy lies in this room.
  missing: 1
