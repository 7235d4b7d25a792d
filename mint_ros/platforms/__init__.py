"""Links to vehicles."""
