# An operator's reply to a Query:
#   ros2 topic pub --once mint/answers mint_msgs/msg/Answer "{id: 1, reply: 1}"
uint8 YES=1
uint8 NO=2
uint8 UNSURE=3

uint32 id  # of the query
uint8 reply  # YES, NO or UNSURE; any other value is ignored
