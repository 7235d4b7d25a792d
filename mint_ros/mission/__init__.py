"""The brief, the executive and the report."""
