# An operator command.
string order  # hold, resume, return, land, search_here, keep_out, clear_areas, confirm, reject, enter_smoke or avoid_smoke
Box region  # for search_here and keep_out; it covers each storey that it intersects, or all if its height is 0
uint32 track  # for confirm and reject: the id of a Finding
