"""A compressed file of many streams is read whole, or refused."""

import bz2
import gzip
import io
import lzma
import random
import zlib

import pyarrow as pa
import pytest

from shardwright.util.compression import open_unpacked
from shardwright.util.errors import BadFile
from shardwright.util.joined_streams import PACKED_BYTES, open_streams

OWN = {"xz": lzma.compress, "bz2": bz2.compress, "zlib": zlib.compress}
PACK = {
    "gz": gzip.compress,
    "zst": lambda data: pa.compress(data, "zstd", asbytes=True),
    "xz": lzma.compress,
    "bz2": bz2.compress,
}
PIECES = [b"first\n" * 20, b"second\n" * 20, b"third\n" * 20]


def unpacked(path, content):
    path.write_bytes(content)
    with open_unpacked(str(path)) as file:
        return file.read()


@pytest.mark.parametrize("codec", PACK)
def test_damage_to_a_later_stream_never_ends_the_file(tmp_path, codec):
    first, second, third = map(PACK[codec], PIECES)
    assert unpacked(tmp_path / "a", first + second + third) == b"".join(PIECES)
    refused = 0
    for place in range(len(second)):
        flipped = second[:place] + bytes([second[place] ^ 4]) + second[place + 1 :]
        try:
            assert unpacked(tmp_path / "a", first + flipped + third).endswith(PIECES[2])
        except BadFile:
            refused += 1
    assert refused > len(second) / 2


@pytest.mark.parametrize("codec", OWN)
def test_a_later_stream_that_is_cut_short_is_refused(codec):
    first, second, _ = map(OWN[codec], PIECES)
    for length in range(1, len(second)):
        with pytest.raises(BadFile, match=f"{codec} stream is cut short at byte"):
            open_streams(io.BytesIO(first + second[:length]), codec).read()


@pytest.mark.parametrize("codec", OWN)
@pytest.mark.parametrize("seed", range(3))
def test_padded_streams_read_and_seek_as_the_plain_file(codec, seed):
    draw = random.Random(seed)
    sizes = draw.choices([0, 1, 300, PACKED_BYTES, 5 * PACKED_BYTES], k=8)
    pieces = [draw.choice([draw.randbytes, bytes])(size) for size in sizes]
    packed = (
        OWN[codec](piece) + bytes(draw.choice([0, 0, 4, 2 * PACKED_BYTES])) for piece in pieces
    )
    file, plain = open_streams(io.BytesIO(b"".join(packed)), codec), b"".join(pieces)
    assert file.read() == plain
    for start in draw.choices(range(len(plain) + 1), k=6):
        file.seek(start)
        assert file.read(1000) == plain[start : start + 1000]
        assert file.tell() == min(start + 1000, len(plain))
