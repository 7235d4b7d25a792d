"""A maze with unknown objects. Only `env` and `view` import the `minigrid` package, which is slow to load."""
