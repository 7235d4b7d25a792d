"""Addresses and bit masks of Atari 2600 Pacman's state in the console's 128 bytes of RAM."""

PELLETS = 8  # 16 bytes, one bit per pellet
PILLS = 26  # bits 2 to 5: the pills left; bit 7: ghosts can be eaten; bit 6: and their last seconds have not begun
X = 49  # the player, then the four ghosts
Y = 54
HEADING = 59  # bits 6 and 7: right, left, down, up; bit 5: in the tunnel; bit 3: an eaten ghost
TIMER = 100  # counts down every second frame, through a pause or a pill
PAUSE = 103  # bit 7: nothing moves

PAUSED, IN_TUNNEL, EATEN = 0x80, 0x20, 0x08
EDIBLE, EARLY_IN_PILL = 0x80, 0x40
DYING, DYING_TICKS = 0xC0, 60  # what the game writes to PAUSE and TIMER when a ghost catches the player
