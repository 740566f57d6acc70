"""The one way in which outputs write, at any block size and on any file system."""

import errno
import fcntl
import hashlib
import mmap
import os
import re
import resource
import threading
import zlib
from unittest import mock

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from shardwright.core import sink
from shardwright.core.parts.writer import write_arrow
from shardwright.formats.lance import datafiles
from shardwright.util.errors import explain

DATA = bytes(range(251)) * 200


def assert_true(info, path, data):
    assert path.read_bytes() == data
    sums = len(data), zlib.crc32(data), hashlib.sha256(data).hexdigest()
    assert (info["bytes"], info["crc32"], info["sha256"]) == sums
    assert sink.info_of(path) == info


steps = st.tuples(st.sampled_from(["write", "writelines"]), st.integers(0, 9000))


@given(st.sampled_from([1, 7, 512, 4096]), st.lists(steps, max_size=8))
def test_no_byte_depends_on_where_a_block_ends(tmp_path_factory, block, steps):
    folder, expected = tmp_path_factory.mktemp("sink"), b""
    with mock.patch.object(sink, "BLOCK_BYTES", block):
        file = sink.Sink(folder / "a")
        for how, size in steps:
            size %= 40 * block + 1
            expected += (data := DATA[size : 2 * size])
            if how == "write":
                file.write(data)
            else:
                assert file.writelines([data[:block], data[block:]]) == zlib.crc32(data)
        assert_true(file.finish(), folder / "a", expected)


@pytest.mark.parametrize("fault", ["refuses the flag", "refuses the write", "writes short"])
def test_a_file_system_without_direct_writes_gets_the_same_file(tmp_path, monkeypatch, fault):
    write, flags = os.pwrite, {}

    def set_flags(descriptor, command, value):
        if value and fault == "refuses the flag":
            raise OSError(errno.EINVAL, "Invalid argument")
        flags[descriptor] = value

    def write_some(descriptor, data, offset):
        if flags.get(descriptor) and fault == "refuses the write":
            raise OSError(errno.EINVAL, "Invalid argument")
        return write(descriptor, data[:1000] if fault == "writes short" else data, offset)

    monkeypatch.setattr(sink, "BLOCK_BYTES", 4096)
    monkeypatch.setattr(fcntl, "fcntl", set_flags)
    monkeypatch.setattr(os, "pwrite", write_some)
    assert_true(sink.write_file(tmp_path / "a", DATA), tmp_path / "a", DATA)


@pytest.mark.parametrize("rest", [0, 5, mmap.PAGESIZE, 2 * mmap.PAGESIZE + 5])
def test_less_than_a_page_of_a_large_file_goes_through_the_cache(tmp_path, monkeypatch, rest):
    write, flags, cached = os.pwrite, {}, []

    def write_some(descriptor, data, offset):
        if flags[descriptor]:
            assert len(data) % mmap.PAGESIZE == offset % mmap.PAGESIZE == 0
        else:
            cached.append(len(data))
        return write(descriptor, data, offset)

    monkeypatch.setattr(sink, "BLOCK_BYTES", 4 * mmap.PAGESIZE)
    monkeypatch.setattr(sink, "DIRECT", 1)
    monkeypatch.setattr(fcntl, "fcntl", lambda file, _, value: flags.update({file: value}))
    monkeypatch.setattr(os, "pwrite", write_some)
    data = os.urandom(2 * sink.BLOCK_BYTES + rest)
    assert_true(sink.write_file(tmp_path / "a", data), tmp_path / "a", data)
    assert sum(cached) == rest % mmap.PAGESIZE


@pytest.mark.parametrize("writer", ["sink", "arrow", "lance"])
def test_a_write_that_the_system_refuses_is_told_in_plain_words(tmp_path, writer):
    rows = pa.record_batch({"noise": [os.urandom(1 << 20) for _ in range(12)]})
    path, limits = tmp_path / "big", resource.getrlimit(resource.RLIMIT_FSIZE)
    write = {
        "sink": lambda: sink.write_file(path, rows.serialize()),
        "arrow": lambda: write_arrow(path, pa.table(rows)),
        "lance": lambda: datafiles.write_batches(path, [rows]),
    }[writer]
    resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, limits[1]))
    try:
        with pytest.raises(OSError, match="File too large") as caught:
            write()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert f"File too large: '{path}'. Put that right" in explain(caught.value)


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(sink, "BLOCK_BYTES", 4096)
    monkeypatch.setattr(sink, "SYNCED_BYTES", 8192)


def test_a_slow_sync_holds_up_no_write_and_the_last_one_covers_all(
    tmp_path, monkeypatch, small_blocks
):
    started, written, sizes = threading.Event(), threading.Event(), []

    def slow_sync(descriptor):
        started.set()
        assert written.wait(60)
        sizes.append(os.fstat(descriptor).st_size)

    monkeypatch.setattr(sink, "sync_descriptor", slow_sync)
    file = sink.Sink(tmp_path / "a")
    file.write(DATA)
    assert started.wait(60)
    written.set()
    assert_true(file.finish(), tmp_path / "a", DATA)
    assert len(sizes) == 2
    assert sizes[-1] == len(DATA)


@pytest.mark.parametrize("size", [9000, 13_000, len(DATA)])
def test_a_sync_that_fails_once_fails_the_file(tmp_path, monkeypatch, small_blocks, size):
    failure = OSError(errno.EIO, "Input/output error")
    monkeypatch.setattr(sink, "sync_descriptor", mock.Mock(side_effect=[failure, *[None] * 9]))
    with pytest.raises(OSError, match=re.escape(f"Input/output error: '{tmp_path}/a'")):
        sink.write_file(tmp_path / "a", DATA[:size])
