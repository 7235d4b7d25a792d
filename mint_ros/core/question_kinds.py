"""The values of `Proposition.kind` for the drone's questions."""

PERSON_IN = "person_in"  # is the centre of a person who is not yet reported inside these boxes?
IS_PERSON = "is_person"  # is the object in this image, at this box, a person?
IN_USE = "in_use"  # is the centre of a work area inside these boxes?
BLOCKED = "blocked"  # is there no path for the drone between these two points, inside these boxes?
