# A node's progress in simulated time. The simulator waits for nodes that lag.
string node
builtin_interfaces/Time due  # the time of its next step; all earlier steps are complete
