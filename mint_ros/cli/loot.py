"""Play Loot by a playbook: fetch the keys and open the locks.

example: mint-ros loot --subtasks 2 --playbook mine.playbook --animation first.gif
"""

import functools

from mint_ros.cli import _quests

add_arguments = _quests.add_arguments
run = functools.partial(_quests.run_game, "loot")
