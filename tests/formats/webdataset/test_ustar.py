"""The hand-written tar writer against `tarfile`, and the keys that go into its headers."""

import io
import re
import tarfile
from urllib.parse import unquote_to_bytes

import numpy as np
import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from shardwright.core.samples.safe_keys import safe_key, safe_keys
from shardwright.formats.webdataset import ustar
from shardwright.formats.webdataset.tar import Tar

names = st.from_regex(r"[A-Za-z0-9_%-][A-Za-z0-9_%/~.-]{0,96}\.[a-z]", fullmatch=True)
sizes = st.sampled_from([0, 1, 511, 512, 513]) | st.integers(0, 3000)


def info(name, size):
    entry = tarfile.TarInfo(name)
    entry.size, entry.mode = size, 0o444
    return entry


def header(name, size):
    return ustar.headers([name.encode()], np.array([size]))[0]


@given(names, st.integers(0, 8**11 - 1))
def test_a_header_is_the_one_that_tarfile_writes(name, size):
    assert header(name, size) == info(name, size).tobuf(tarfile.USTAR_FORMAT)


@given(st.lists(st.tuples(names, sizes), min_size=1, max_size=8))
def test_a_file_is_the_one_that_tarfile_writes(tmp_path_factory, members):
    path = tmp_path_factory.mktemp("tar") / "a.tar"
    ours, theirs = Tar(path), io.BytesIO()
    with tarfile.open(fileobj=theirs, mode="w", format=tarfile.USTAR_FORMAT) as tar:
        for key, size in members:
            name = f"{key[:98]}.x"
            data = (name.encode() * size)[:size]
            ours.write(np.array([name.encode()]), np.array([size]), [[data]])
            tar.addfile(info(name, size), io.BytesIO(data))
    ours.finish()
    written = path.read_bytes()
    assert written.ljust(len(theirs.getvalue()), b"\0") == theirs.getvalue()
    with tarfile.open(path) as tar:
        assert list(ustar.walk(path)) == [(m.name, m.offset_data, m.size) for m in tar]


awkward = st.text("a._/% ~2Eé\n", min_size=1, max_size=6) | st.text(min_size=1, max_size=120)


@given(st.sets(awkward, min_size=2, max_size=30), st.sampled_from(["", "x" * 95]))
def test_keys_become_safe_and_stay_distinct(keys, prefix):
    safe = {key: safe_key((prefix + key).encode(), 96) for key in keys}
    column = pa.array([prefix + key for key in safe])
    assert safe_keys(column, 96) == list(safe.values())
    assert [safe_keys(column[at : at + 1], 96) for at in range(len(column))] == [
        [one] for one in safe.values()
    ]
    assert len(set(safe.values())) == len(keys)
    for key, made in safe.items():
        assert re.fullmatch(rb"[A-Za-z0-9_%~/-]{1,96}", made)
        assert all(part and not part.startswith(b"__") for part in made.split(b"/"))
        assert b"~" in made or unquote_to_bytes(made) == (prefix + key).encode()


def test_an_ordinary_key_is_left_alone():
    assert safe_key(b"n0123/a_b-7", 96) == b"n0123/a_b-7"
