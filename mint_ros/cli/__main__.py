"""python -m mint_ros.cli"""

import sys

from mint_ros.cli import main

sys.exit(main())
