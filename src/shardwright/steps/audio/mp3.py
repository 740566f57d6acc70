"""Finds the runs of frames in an MP3 file.

The format has no container: tags lie among the frames, and files are joined end to end. FFmpeg
searches on after whatever is no frame, and so would pass over damage without a word.
"""

import re
from collections.abc import Iterator
from functools import lru_cache

from shardwright.core.samples.containers import (
    MOST_PADDING,
    BadMedia,
    Data,
    after_id3,
    read,
    xing_counts,
)

MPEG1_KILOBITS = (0, 32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320, 0)
MPEG2_KILOBITS = (0, 8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160, 0)
RATES = {3: (44100, 48000, 32000), 2: (22050, 24000, 16000), 0: (11025, 12000, 8000)}
"""By the version's bits."""
SYNC = re.compile(rb"\xff[\xe2\xe3\xf2\xf3\xfa\xfb]")
TAGS = (b"TAG", b"APETAGEX", b"LYRICSBEGIN")
WINDOW = 1 << 16


def runs_of_frames(data: Data) -> Iterator[tuple[int, int]]:
    """Yield the start and stop of each run. Raise `BadMedia` where frames are missing."""
    start = _next_run(data, after_id3(data))
    while start is not None:
        stop, frames = start, 0
        while size := _frame_size(data, stop):
            stop, frames = stop + size, frames + 1
        promised, _ = xing_counts(data, start)
        after_tags = after_id3(data, stop)
        following = _next_run(data, after_tags)
        is_tag = following == after_tags or read(data, after_tags, 16).startswith(TAGS)
        if following is not None and not is_tag and frames != promised + 1:
            raise BadMedia(f"damaged at byte {stop:,}")
        if frames < promised - 1:
            raise BadMedia(f"cut off after {frames:,} of its {promised:,} frames")
        if stop > len(data) and not 0 < promised < frames - 1:
            raise BadMedia("cut off within a frame")
        if (
            following is None
            and not promised
            and read(data, stop, MOST_PADDING) == bytes(MOST_PADDING)
        ):
            raise BadMedia("cut off, and filled up with zeros")
        yield start, min(stop, len(data))
        start = following


def is_plainly_mp3(data: Data) -> bool:
    """Whether it starts with so many frames that FFmpeg need not probe it."""
    return _starts_run(data, after_id3(data), least=16)


def _starts_run(data: Data, place: int, least: int) -> bool:
    """Whether so many frames follow each other from there, or fewer fill the file."""
    frames = 0
    while frames < least and (size := _frame_size(data, place)):
        place, frames = place + size, frames + 1
    return frames == least or (frames > 0 and place == len(data))


def _frame_size(data: Data, place: int) -> int:
    """Return the size of the Layer III frame that starts there, or 0."""
    return _size_by_header(read(data, place, 3))


@lru_cache(256)
def _size_by_header(head: bytes) -> int:
    if len(head) < 3 or not SYNC.match(head) or head[2] >> 2 & 3 == 3:
        return 0
    version = head[1] >> 3 & 3
    bits = 144 * MPEG1_KILOBITS[head[2] >> 4] if version == 3 else 72 * MPEG2_KILOBITS[head[2] >> 4]
    return bits and 1000 * bits // RATES[version][head[2] >> 2 & 3] + (head[2] >> 1 & 1)


def _next_run(data: Data, place: int) -> int | None:
    """Return the first place from which three frames follow each other, or fill the file."""
    for window in range(place, len(data), WINDOW):
        for found in SYNC.finditer(read(data, window, WINDOW + 1)):
            if _starts_run(data, window + found.start(), least=3):
                return window + found.start()
    return None
