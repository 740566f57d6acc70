"""Tells from a sound or video file's container whether the file is whole. Nothing is decoded.

FFmpeg plays whatever there is of a file, so it does not say when the rest is missing.
"""

import os
import re
import weakref
from collections.abc import Callable
from typing import Literal, NamedTuple

from shardwright.core.open_files import bytes_at
from shardwright.util.magic import kind_of, what_it_is

NAME = re.compile(rb"[ -~]{4}")
"""That of an MP4 box or a RIFF chunk."""
OPEN_SIZE = 0x7FFF0000
"""An encoder that writes to a pipe cannot know the size, and states this or more."""
MOST_PADDING = 4096
EBML_SEGMENT = b"\x18\x53\x80\x67"
ASF_PROPERTIES = bytes.fromhex("a1dcab8c47a9cf118ee400c00c205365")


class BadMedia(Exception):
    """The message says what is wrong with a sound or video file."""

    def reason(self, medium: str) -> str:
        return f"bad {medium}: {self}"


class TooLarge(BadMedia):
    def reason(self, medium: str) -> str:
        return f"{medium} too large: {self}"


class FileBytes:
    """A file that is sliced as bytes are, without being in memory."""

    def __init__(self, path: str) -> None:
        self.path = path
        self._descriptor = os.open(path, os.O_RDONLY)
        weakref.finalize(self, os.close, self._descriptor)
        self._size = os.fstat(self._descriptor).st_size

    def __len__(self) -> int:
        return self._size

    def __getitem__(self, part: slice) -> bytes:
        start, stop, _ = part.indices(self._size)
        return bytes_at(self._descriptor, start, stop - start)


Data = bytes | memoryview | FileBytes


class WavData(NamedTuple):
    size: int
    """As the header states it."""
    understated: bool
    """Whether the sound goes on past that, as when a recorder never finished its header."""


def check_container(data: Data, medium: str) -> None:
    """Raise `BadMedia` for a file that is cut off, or is plainly something else."""
    head = read(data, 0, 512)
    if not head:
        raise BadMedia("the file is empty")
    if kind_of(head) in ("html", "lfs"):
        raise BadMedia(f"it is {what_it_is(head)}")
    for signature, check in CHECKS:
        if signature.match(head):
            check(data)
            return
    is_blank = not any(head) and not any(read(data, len(data) // 2, 512))
    if is_blank or (medium == "video" and not OTHER_VIDEOS.match(head)):
        raise BadMedia(f"no known format, starting {head[:16]!r}")


def read(data: Data, start: int, count: int) -> bytes:
    return bytes(data[start : start + count])


def _number(data: Data, start: int, count: int, order: Literal["big", "little"] = "big") -> int:
    return int.from_bytes(read(data, start, count), order)


def _require(data: Data, size: int) -> None:
    if size > len(data):
        raise BadMedia(f"cut off after {len(data):,} bytes, of at least {size:,}")


def _mp4(data: Data) -> None:
    place, boxes = 0, []
    while NAME.fullmatch(name := read(data, place + 4, 4)):
        size = _number(data, place, 4) or len(data) - place
        if size == 1:
            size = _number(data, place + 8, 8)
        if name in (b"moov", b"moof", b"mdat"):  # cameras append trailers that are no boxes
            _require(data, place + size)
            boxes.append(name)
        place += max(size, 8)
    if b"moov" not in boxes:
        raise BadMedia("cut off before its index")
    if b"mdat" not in boxes or boxes[-1] == b"moof":
        raise BadMedia("cut off after its index")


def _matroska(data: Data) -> None:
    """Walk over the elements, and into the segment and those whose size was left open."""
    place, end = 0, len(data)
    while place < end:
        head = read(data, place, 12).ljust(12, b"\x80")
        name_length = 9 - head[0].bit_length()
        size_length = 9 - head[min(name_length, 4)].bit_length()
        if name_length > 4 or size_length > 8:
            raise BadMedia(f"damaged at byte {place:,}")
        unknown = (1 << 7 * size_length) - 1
        size = _number(head, name_length, size_length) & unknown
        place += name_length + size_length
        _require(data, place if size == unknown else place + size)
        if size != unknown and head.startswith(EBML_SEGMENT):
            end = place + size
        elif size != unknown:
            place += size


def _ogg(data: Data) -> None:
    tail = bytes(data[-(1 << 17) :])
    page = tail[max(tail.rfind(b"OggS\0"), 0) :]
    lengths = _number(page, 26, 1)
    is_last = page.startswith(b"OggS") and _number(page, 5, 1) & 4
    if not is_last or len(page) < 27 + lengths + sum(page[27 : 27 + lengths]):
        raise BadMedia("cut off before the page that ends its stream")


def wav_data(data: Data) -> WavData:
    """Find the chunk that holds a WAV file's sound, or raise `BadMedia`."""
    order: Literal["big", "little"] = "big" if read(data, 0, 4) == b"RIFX" else "little"
    place = 12
    while (name := read(data, place, 4)) != b"data":
        _require(data, place + 8)
        if not NAME.fullmatch(name):  # a writer left out a chunk's padding; FFmpeg will judge
            return WavData(OPEN_SIZE, False)
        size = _number(data, place + 4, 4, order)
        place += 8 + size + size % 2
    size = _number(data, place + 4, 4, order)
    is_long = read(data, 0, 4) == b"RF64"
    if is_long:
        size = _number(data, 28, 8, order)
    # Some writers state the size of the file, and not that of the sound.
    if (size >= OPEN_SIZE and not is_long) or size in (len(data), len(data) - 8):
        return WavData(size, False)
    end = place + 8 + size
    _require(data, end)
    end += size % 2 and read(data, end, 1) == b"\0"
    rest = read(data, end, MOST_PADDING + 1)
    if rest.startswith(b"RIFF"):
        raise BadMedia("it is several WAV files, joined end to end")
    is_chunk = NAME.match(rest) and end + _number(rest, 4, 4, order) <= len(data)
    is_padding = size and (len(rest) <= MOST_PADDING or not any(rest + bytes(data[-MOST_PADDING:])))
    is_sound = rest and not (is_chunk or is_padding or rest.startswith(b"ID3"))
    return WavData(size, bool(is_sound))


def after_id3(data: Data, place: int = 0) -> int:
    """Return the place after any ID3v2 tags that start at `place`."""
    while len(head := read(data, place, 10)) == 10 and head.startswith(b"ID3"):
        size = sum((byte & 127) << 7 * power for power, byte in enumerate(head[:5:-1]))
        place += size + (20 if head[5] & 16 else 10)
    return place


def xing_counts(data: Data, place: int) -> tuple[int, int]:
    """Return the frames and bytes that the MP3 frame at `place` promises. 0 is unknown."""
    head = read(data, place, 64)
    if found := re.match(rb"\xff.{12,37}?(?:Xing|Info)\0\0\0(.)", head, re.S):
        has_frames, has_bytes = found[1][0] & 1, found[1][0] >> 1 & 1
        size = _number(head, found.end() + 4 * has_frames, 4 * has_bytes)
        return _number(head, found.end(), 4 * has_frames), size
    if head[36:40] == b"VBRI":
        return _number(head, 50, 4), _number(head, 46, 4)
    return 0, 0


def _mp3(data: Data) -> None:
    start = after_id3(data)
    _require(data, start + 1)
    _require(data, xing_counts(data, start)[1] - MOST_PADDING)  # it may count tags that are gone


def _sized(start: int, count: int, order: Literal["big", "little"]) -> Callable[[Data], None]:
    """Make the check of a format whose header states about the file's size at `start`."""

    def check(data: Data) -> None:
        size = _number(data, start, count, order)
        _require(data, size if size < 0x7F000000 else 0)

    return check


def _caf(data: Data) -> None:
    place = 8
    while place < len(data) and (size := _number(data, place + 4, 8)) < 1 << 63:  # -1 is open
        place += 12 + size
        _require(data, place)


def _asf(data: Data) -> None:
    place = read(data, 0, 1 << 16).find(ASF_PROPERTIES)
    if place >= 0:
        _require(data, _number(data, place + 40, 8, "little"))


def _flv(data: Data) -> None:
    """Each tag starts with its size, and is followed by it."""
    size = _number(data, len(data) - 4, 4)
    if size > len(data) - 4 or _number(data, len(data) - size - 3, 3) + 11 != size:
        raise BadMedia("cut off within a frame")


def _transport_stream(data: Data) -> None:
    if len(data) % (188 if read(data, 188, 1) == b"G" == read(data, 0, 1) else 192):
        raise BadMedia("cut off within a packet")


def _sphere(data: Data) -> None:
    head = read(data, 0, 1024)
    counts = re.findall(rb"(?:sample_count|channel_count|sample_n_bytes) -\w+ (\d+)", head)
    if len(counts) == 3 and b"embedded" not in head:  # that is compressed
        _require(data, 1024 + int(counts[0]) * int(counts[1]) * int(counts[2]))


CHECKS: list[tuple[re.Pattern[bytes], Callable[[Data], object]]] = [
    (re.compile(signature, re.S), check)
    for signature, check in (
        (rb"(RIFF|RIFX|RF64)....WAVE", wav_data),
        (rb"....(ftyp|moov|mdat|wide|free|skip)", _mp4),
        (rb"\x1aE\xdf\xa3", _matroska),
        (rb"OggS", _ogg),
        (rb"ID3|\xff[\xe0-\xff]", _mp3),
        (rb"RIFF....AVI ", _sized(4, 4, "little")),
        (rb"FORM....AIF", _sized(4, 4, "big")),
        (rb"\.snd", _sized(8, 4, "big")),
        (rb"riff\x2e\x91", _sized(16, 8, "little")),
        (rb"\x30\x26\xb2\x75", _asf),
        (rb"caff", _caf),
        (rb"FLV\x01", _flv),
        (rb"G.{187}G.{187}G|....G.{191}G.{191}G", _transport_stream),
        (rb"NIST_1A", _sphere),
    )
]
OTHER_VIDEOS = re.compile(rb"\0\0\0?\x01|GIF8|YUV4MPEG2|DKIF|\.RMF|\x06\x0e\x2b\x34")
"""MPEG streams and a few more, whose ends cannot be checked."""
