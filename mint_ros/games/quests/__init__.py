"""GetOut and Loot: games that are won by completing a sequence of subtasks in order."""
