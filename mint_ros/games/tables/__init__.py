"""Our versions of the MINT paper's Tables 1, 2 and 6."""
