"""Path planning, search plans and their values."""
