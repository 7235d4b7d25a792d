# A yes/no question for the operator. It is republished in full whenever its state or reply changes.
uint8 OPEN=1
uint8 ANSWERED=2
uint8 EXPIRED=3

uint8 YES=1
uint8 NO=2
uint8 UNSURE=3

uint32 id  # from 1
uint32 revision  # sequence number of updates across all queries, from 1
uint8 state  # OPEN, ANSWERED or EXPIRED
string text
string if_yes  # what the drone will do after each answer
string if_no
string kind  # person_in, is_person, in_use or blocked
Box[] regions
geometry_msgs/Point[] points  # for `blocked`: the start and end of the path
builtin_interfaces/Time asked
builtin_interfaces/Time deadline
builtin_interfaces/Time closed  # when it was answered, or expired
uint8 reply  # YES, NO or UNSURE; 0 until there is a reply
string key  # the same proposition always has the same key
string gap  # the knowledge gap that it is about
string why  # the MINT tree from which the question was selected, as indented plain text
sensor_msgs/CompressedImage picture
