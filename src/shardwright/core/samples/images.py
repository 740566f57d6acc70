"""Recognises, checks and decodes encoded images."""

import io
import warnings
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from shardwright.core.ledger import Ledger
from shardwright.core.samples.columns import as_mask, cells, is_list

if TYPE_CHECKING:
    from PIL.Image import Image

MAX_PIXELS = 200_000_000
"""Well above any photograph, and under 1 GB decoded."""
LARGE_PIXELS = 25_000_000
"""Larger images are decoded one at a time, so that memory does not grow with the threads."""
# Pillow's other decoders are not exposed to input; one of them runs Ghostscript.
DECODERS = ("JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "AVIF")
SIGNATURES = {
    b"\xff\xd8\xff": "jpg",
    b"\x89PNG\r\n\x1a\n": "png",
    b"GIF8": "gif",
    b"BM": "bmp",
    b"II*\0": "tiff",
    b"MM\0*": "tiff",
    b"II+\0": "tiff",
    b"MM\0+": "tiff",
}
ENDINGS = {"jpg": b"\xff\xd9", "png": b"IEND\xaeB`\x82", "gif": b"\0;"}
SMALLEST_FILE = 64
"""Below this a signature and an end marker prove nothing."""

Bytes = bytes | memoryview


class BadImage(Exception):
    """The message is the reason for rejecting the sample."""


def sniff(data: Bytes) -> str | None:
    """Return the format that the first bytes announce, as an extension."""
    head = bytes(data[:64])
    for signature, extension in SIGNATURES.items():
        if head.startswith(signature):
            return extension
    if head[:4] == b"RIFF" and head[8:12] == b"WEBP":
        return "webp"
    brands = head[8 : int.from_bytes(head[:4])] if head[4:8] == b"ftyp" else b""
    return "avif" if b"avif" in brands or b"avis" in brands else None


def open_image(data: Bytes) -> "Image":
    """Read the header only, so that a caller can look at the size or ask for a draft."""
    from PIL import Image, PngImagePlugin  # only on need: most builds never decode

    if not len(data):
        raise BadImage("bad image: the file is empty")
    Image.MAX_IMAGE_PIXELS = None
    PngImagePlugin.MAX_TEXT_CHUNK = PngImagePlugin.MAX_TEXT_MEMORY  # editors leave megabytes
    Image.init()
    file = io.BytesIO(data)
    try:
        with warnings.catch_warnings(action="ignore"):
            image = Image.open(file, formats=[f for f in DECODERS if f in Image.OPEN])
    except MemoryError:  # the machine's fault, which must not be recorded as the image's
        raise
    except Exception:  # Pillow's plugins raise many kinds
        if kind := sniff(data):
            raise BadImage(f"bad image: a broken {kind} header") from None
        if bytes(data[4:12]) in (b"ftypheic", b"ftypheix", b"ftypmif1"):
            raise BadImage("unsupported image: it is HEIC; convert it to JPEG") from None
        what = "a web page" if bytes(data[:64]).lstrip().startswith(b"<") else "not an image"
        raise BadImage(f"bad image: {what}, starting {bytes(data[:16])!r}") from None
    # A download that stopped in a file of its full size. The decoder would take zeros for pixels.
    if image.format == "JPEG" and not any(data[-16:]) and ENDINGS["jpg"] not in file.read():
        raise BadImage("bad image: cut short, and filled up with zeros")
    if image.width * image.height > MAX_PIXELS:
        raise BadImage(
            f"image too large: {image.width}x{image.height} is over {MAX_PIXELS:,} pixels"
        )
    return image


def load_pixels(image: "Image") -> "Image":
    try:
        image.load()
    except MemoryError:
        raise
    except Exception as error:  # as above
        raise BadImage(f"bad image: cut short or damaged ({error})") from None
    return image


def as_seen(image: "Image") -> "Image":
    """Return the picture in RGB as a viewer shows it: upright, 8 bits deep, and on white."""
    from PIL import Image, ImageOps

    load_pixels(image)
    try:
        ImageOps.exif_transpose(image, in_place=True)
    except MemoryError:
        raise
    except Exception:  # viewers ignore broken EXIF data too
        image.info.pop("exif", None)
    if image.mode.startswith("I"):  # converting would clip, not scale
        image = Image.fromarray((np.asarray(image).clip(0, 0xFFFF) >> 8).astype(np.uint8))
    elif image.mode == "F":  # white is 1
        levels = np.nan_to_num(np.asarray(image)).clip(0, 1) * 255
        image = Image.fromarray(levels.round().astype(np.uint8))
    try:
        if image.has_transparency_data:
            layer, image = image.convert("RGBA"), Image.new("RGB", image.size, "white")
            image.paste(layer, mask=layer)
        return image if image.mode == "RGB" else image.convert("RGB")
    except (ValueError, OSError) as error:
        raise BadImage(f"bad image: its colours cannot be read ({error})") from None


def looks_whole(data: Bytes) -> bool:
    """Check cheaply for a known signature, and for the end that goes with it."""
    kind = sniff(data)
    if kind == "webp":
        return int.from_bytes(data[4:8], "little") + 8 == len(data) >= SMALLEST_FILE
    ending = ENDINGS.get(kind or "")
    return ending is not None and len(data) >= SMALLEST_FILE and data[-len(ending) :] == ending


def _have_both_ends(images: pa.Array) -> NDArray[np.bool_]:
    """`looks_whole` for a column, as far as the formats with an end marker go."""
    images, whole = images.cast(pa.binary()), np.zeros(len(images), bool)
    for signature, kind in SIGNATURES.items():
        if kind in ENDINGS and not whole.all():
            starts, ends = pc.starts_with(images, signature), pc.ends_with(images, ENDINGS[kind])
            whole |= as_mask(pc.and_(starts, ends))
    return whole & as_mask(pc.greater_equal(pc.binary_length(images), SMALLEST_FILE))


def reject_broken(batch: pa.RecordBatch, column: str, ledger: Ledger) -> pa.RecordBatch:
    """Reject the rows whose image fails the cheap check and then a real decode."""
    reasons: dict[int, str] = {}
    images, rows = batch[column], np.arange(len(batch))
    while is_list(images.type):
        images, rows = images.flatten(), np.repeat(rows, images.value_lengths().fill_null(0))
    unsure = np.flatnonzero(as_mask(images.is_valid()) & ~_have_both_ends(images))
    files = cells(images) if len(unsure) else []
    for number in unsure.tolist():
        if not looks_whole(files[number]):
            try:
                load_pixels(open_image(files[number]))
            except BadImage as error:
                reasons.setdefault(int(rows[number]), str(error))
    return ledger.drop_rows(batch, reasons, "rejected")
