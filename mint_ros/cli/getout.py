"""Play GetOut by a playbook: collect things and reach the door.

example: mint-ros getout --subtasks 2 --playbook mine.playbook --animation first.gif
"""

import functools

from mint_ros.cli import _quests

add_arguments = _quests.add_arguments
run = functools.partial(_quests.run_game, "getout")
