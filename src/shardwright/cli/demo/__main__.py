"""python -m shardwright.cli.demo FOLDER"""

import sys
from pathlib import Path

from shardwright.cli.demo import write_inputs

write_inputs(Path(sys.argv[1]))
