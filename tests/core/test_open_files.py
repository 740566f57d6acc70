"""Reading ahead changes no byte, and wastes few."""

import os
import random
from unittest import mock

import pytest
from hypothesis import given
from hypothesis import strategies as st

from shardwright.core import open_files
from shardwright.core.open_files import OpenFiles, RangeReader, bytes_at

DATA = {"a": random.Random(0).randbytes(20_000), "b": random.Random(1).randbytes(5000), "c": b""}
LIMITS = {"WIDEST_GAP": 100, "MOST_AHEAD": 5000}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ranges")
    for name, data in DATA.items():
        (folder / name).write_bytes(data)
    return folder


gaps = st.integers(0, 150) | st.integers(-20_000, 20_000)


@given(st.lists(st.tuples(st.sampled_from("aaabc"), gaps, st.integers(0, 12_000))))
def test_any_ranges_in_any_order_have_the_files_bytes(folder, steps):
    files, reader, offset = OpenFiles(), RangeReader(), 0
    with mock.patch.multiple(open_files, **LIMITS):
        for name, gap, length in steps:
            offset = (offset + gap) % 21_000
            pieces = [*map(bytes, reader.pieces(files[str(folder / name)], offset, length))]
            assert max(map(len, pieces)) <= LIMITS["MOST_AHEAD"]
            assert b"".join(pieces) == DATA[name][offset:][:length]
            offset += length


@pytest.mark.parametrize(("offset", "length"), [(10, 90), (19_990, 90), (30_000, 5), (10, 0)])
def test_a_short_read_is_made_good(folder, monkeypatch, offset, length):
    read, pread, expected = os.preadv, os.pread, DATA["a"][offset:][:length]
    monkeypatch.setattr(os, "pread", lambda file, length, at: pread(file, min(length, 7), at))
    monkeypatch.setattr(os, "preadv", lambda file, spaces, at: read(file, [spaces[0][:7]], at))
    with (folder / "a").open("rb") as file:
        assert RangeReader().read(file, offset, length) == expected
        assert bytes_at(file.fileno(), offset, length) == expected


@pytest.mark.parametrize(("step", "shared"), [(100, True), (300, False), (-100, False)])
def test_only_ranges_that_follow_each_other_share_a_read(folder, monkeypatch, step, shared):
    monkeypatch.setattr(os, "preadv", spy := mock.Mock(wraps=os.preadv))
    reader = RangeReader()
    with (folder / "a").open("rb") as file, mock.patch.multiple(open_files, **LIMITS):
        for number in range(30):
            reader.read(file, 10_000 + number * step, 90)
    sizes = [len(call.args[1][0]) for call in spy.call_args_list]
    assert len(sizes) < 10 if shared else sizes == [90] * 30


@pytest.mark.parametrize("size", [500, 1200, 3000, 5500])
def test_little_is_read_twice_of_members_that_follow_their_headers(folder, monkeypatch, size):
    monkeypatch.setattr(os, "preadv", spy := mock.Mock(wraps=os.preadv))
    reader, offsets = RangeReader(), range(0, 20_000 - size, 30 + size)
    with (folder / "a").open("rb") as file, mock.patch.multiple(open_files, **LIMITS):
        for offset in offsets:
            reader.read(file, offset, 30)
            reader.read(file, offset + 30, size)
    asked = (min(len(call.args[1][0]), 20_000 - call.args[2]) for call in spy.call_args_list)
    assert sum(asked) < 1.3 * 20_000
