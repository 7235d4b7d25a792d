# Outcome counts of the language model's path proposals.
string reason  # the model's rationale for the active path; empty while the geometric planner is active
uint32 accepted
uint32 repaired
uint32 rejected  # by path validation, or because the reply was not a path
uint32 unanswered  # the server was unavailable or timed out
