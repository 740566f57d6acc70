"""What all rules share. `include:` puts these names among a user's own, hence the underscores."""

import sys
from pathlib import Path

_root = Path(str(workflow.current_basedir)).parent
# Last on the path, for a checkout that is run with `--sdm conda` and never installed.
sys.path.append(str(_root / "src"))

from shardwright.workflow.driver.driver import Driver as _Driver

_sw = _Driver(workflow, config, checkpoints, _root / "Snakefile")


envvars:
    _sw.variable,
