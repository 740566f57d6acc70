"""The same inputs and settings give the same bytes, until a version says otherwise."""

import hashlib

import pytest

from kinds import all_kinds
from shardwright.config.load import load_config
from shardwright.storage.cache.entries import CACHE_VERSION
from support.scenario import Scenario

KINDS = all_kinds()


def checksum(project):
    """Of the data files or, as Lance promises no bytes, of its rows."""
    if project.manifest()["config"]["output"]["format"] == "lance":
        content = repr(project.rows()).encode()
    else:
        content = b"".join(shard.read_bytes() for shard in project.shards())
    return hashlib.sha256(content).hexdigest()[:16]


@pytest.mark.parametrize("name", KINDS)
def test_other_bytes_need_another_version(project, name):
    Scenario(project, KINDS[name])
    project.build()
    dataset = load_config(project.config).datasets["data"]
    versions = [CACHE_VERSION, *(component.version for component in dataset.components)]
    assert KINDS[name].golden, f"Set `golden='{checksum(project)}'` in tests/kinds/{name}.py."
    assert checksum(project) == KINDS[name].golden, (
        f"If that is meant, caches must not be trusted: raise one of the versions {versions} "
        "(CACHE_VERSION, or `version` in the settings of the source, step or output). Then put "
        f"the new checksum in tests/kinds/{name}.py."
    )
