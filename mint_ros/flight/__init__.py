"""Route following and the collision monitor."""
