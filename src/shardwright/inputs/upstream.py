"""Which datasets of the config another one reads."""

import glob
import os
from fnmatch import fnmatchcase
from itertools import takewhile
from pathlib import Path

from shardwright.config import Config


def named_by_globs(config: Config, name: str) -> set[str]:
    """The datasets into whose results this one's globs lead, whether or not they exist yet."""
    dataset = config.datasets[name]
    by_split = [dataset.source.files, dataset.table.files if dataset.table else {}]
    patterns = [pattern for files in by_split for some in files.values() for pattern in some]
    results = {other: config.result_of(other).resolve() for other in config.datasets}
    found = set()
    for pattern in patterns:
        steps = Path(os.path.expanduser(pattern)).parts
        fixed = list(takewhile(lambda step: not glob.has_magic(step), steps))
        top, wildcard = Path(*fixed).resolve(), (*steps, "*")[len(fixed)]
        found |= {
            other
            for other, result in results.items()
            if top.is_relative_to(result)
            or (
                top == result.parent
                and len(fixed) < len(steps) - 1
                and fnmatchcase(other, wildcard)
            )
        }
    return found - {name}
