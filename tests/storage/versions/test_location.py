"""A large file that may differ between two builds never replaces the other build's."""

import pytest

from shardwright.storage.versions.location import open_location
from support.inputs import write


@pytest.mark.parametrize("store", ["folder", "s3"])
def test_send_if_absent_leaves_a_file_that_is_there(tmp_path, request, store):
    address = request.getfixturevalue("bucket").url if store == "s3" else tmp_path / "published"
    location = open_location(f"{address}/data")
    ours, theirs = (write(tmp_path / name, name.encode() * 10**7) for name in ("aa", "bb"))
    assert location.send_if_absent(ours, "version/index")
    assert not location.send_if_absent(theirs, "version/index")
    assert location.read("version/index") == ours.read_bytes()
