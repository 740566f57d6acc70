"""Opens a sound or video file with FFmpeg, which gets to see that file's bytes and nothing else."""

import io
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import av
from av.container import InputContainer, OutputContainer

from shardwright.core.samples.containers import BadMedia, Data, TooLarge, read

MAX_SECONDS = 24 * 3600
MAX_FRAME_PIXELS = 8192 * 4320
MAX_FILE_BYTES = 1 << 30
"""Of a file that is encoded here."""
DEMUXERS = (
    "aac ac3 aiff amr ape asf au avi caf eac3 flac flv gif h264 hevc ivf m4v matroska mov mp3 mpeg "
    "mpegts mpegvideo mxf nistsphere ogg rm tta voc w64 wav wv yuv4mpegpipe"
)
"""Playlists, such as HLS, DASH and concat, are not among them."""
CONFINED = {"format_whitelist": DEMUXERS.replace(" ", ","), "protocol_whitelist": "none"}
DECODING = {"max_pixels": str(2 * MAX_FRAME_PIXELS), "err_detect": "crccheck+explode"}
"""A decoder counts its padding as pixels, so its own limit only guards the memory."""
PLAYLISTS = (b"#EXTM3U", b"ffconcat", b"[playlist]", b"<?xml", b"v=0")


class _Reader:
    """A range of `data` as a file. It has no name, so FFmpeg goes by the content alone."""

    def __init__(self, data: Data, start: int, stop: int) -> None:
        self._data, self._start, self._size, self._place = data, start, stop - start, 0

    def read(self, count: int) -> bytes:
        count = max(0, min(count, self._size - self._place))
        self._place += count
        return read(self._data, self._start + self._place - count, count)

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        place = offset + (0, self._place, self._size)[whence]
        if place >= 0:
            self._place = place
        return max(place, -1)

    def tell(self) -> int:
        return self._place


@contextmanager
def open_media(
    data: Data,
    start: int = 0,
    stop: int | None = None,
    options: Mapping[str, str] | None = None,
    kind: str | None = None,
) -> Iterator[InputContainer]:
    """Open a file, or a range of it. FFmpeg's errors, also within the block, become `BadMedia`.

    Opening takes a third of the time if the `kind` of container is known.
    """
    try:
        container = av.open(
            _Reader(data, start, len(data) if stop is None else stop),
            "r",
            kind,
            options={"max_pixels": DECODING["max_pixels"]},
            container_options={**CONFINED, **(options or {})},
            metadata_errors="ignore",
        )
    except av.FFmpegError:
        head = read(data, start, 16)
        what = "it is a playlist" if head.startswith(PLAYLISTS) else "no readable header"
        raise BadMedia(f"{what}, starting {head!r}") from None
    with container:
        try:
            yield container
        except av.FFmpegError as error:
            raise BadMedia(f"cut off or damaged ({error.strerror})") from None


@contextmanager
def create_media(file: io.BytesIO, kind: str, **options: str) -> Iterator[OutputContainer]:
    """Start a file that names no version of FFmpeg. Errors become `BadMedia`, as above."""
    try:
        with av.open(file, "w", kind, container_options={"fflags": "+bitexact", **options}) as out:
            yield out
    except av.FFmpegError as error:
        raise BadMedia(f"it cannot be encoded as {kind} ({error.strerror})") from None


def prepare_decoder(stream: av.AudioStream | av.VideoStream) -> None:
    """Make a stream's decoder report damage, and work on one thread."""
    if stream.codec_context is None:
        raise BadMedia("there is no decoder for its codec")
    stream.codec_context.options = dict(DECODING)
    stream.codec_context.thread_count = 1


def stated_end(container: InputContainer, stream: av.AudioStream | av.VideoStream) -> float:
    """Return the time at which a track of Matroska or AVI should end, or 0 if that is unknown.

    In these two, FFmpeg passes over a damaged stretch without a word.
    """
    if container.format.name == "avi" and stream.type == "video":
        return float(stream.frames * (stream.time_base or 0))
    if not container.format.name.startswith("matroska"):
        return 0
    seconds = (container.duration or 0) / av.time_base
    if tag := re.fullmatch(r"(\d+):(\d+):(\d+\.\d+)", stream.metadata.get("DURATION", "")):
        return min(seconds, 3600 * int(tag[1]) + 60 * int(tag[2]) + float(tag[3]))
    is_guess = bool(stream.bit_rate)  # without a stated length, FFmpeg goes by that
    return seconds if len(container.streams) == 1 and not is_guess else 0


def check_length(seconds: float) -> None:
    if seconds > MAX_SECONDS:
        raise TooLarge(f"it is longer than {MAX_SECONDS // 3600} hours")


def check_size(size: float) -> None:
    if size > MAX_FILE_BYTES:
        raise TooLarge(f"it would take over {MAX_FILE_BYTES:,} bytes")


def sound_seconds(data: Data) -> float:
    """Add up the lengths of a sound file's packets, which is quicker than decoding them."""
    with open_media(data) as container:
        if not container.streams.audio:
            raise BadMedia("it has no sound")
        stream = container.streams.audio[0]
        ticks = sum(packet.duration or 0 for packet in container.demux(stream))
        return float(ticks * (stream.time_base or 0))
