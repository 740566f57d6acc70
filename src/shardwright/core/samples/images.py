"""Recognises, checks and decodes encoded images."""

import io
import sys
import warnings
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from shardwright.core.ledger import Ledger
from shardwright.core.samples.columns import as_mask, cells, is_list
from shardwright.core.samples.depth import to_8_bits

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
BITS, PHOTOMETRIC, ORIENTATION, BANDS = 258, 262, 274, 277
STATED_WHITE, PLANAR, SAMPLE_FORMAT = 281, 284, 339
"""TIFF's and EXIF's tags."""
MOST_BANDS = {0: 2, 1: 2, 5: 5}
"""Of grey and CMYK, by TIFF's number for them, with alpha. Any other may have 4."""
DEEP, GUESSED = "deep colour", "range was guessed"
"""Keys of an image's `info`. `DEEP` marks colour that was cut to 8 bits, and holds the file if that
is yet to be scaled."""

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
        if sniff(data) == "tiff":
            return _other_tiff(data)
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
    tags = getattr(image, "tag_v2", {})
    if tags.get(BANDS, 1) > MOST_BANDS.get(tags.get(PHOTOMETRIC, 1), 4):
        raise BadImage(f"unsupported image: it has {tags[BANDS]} bands, which are not grey or RGB")
    if image.mode in ("RGB", "RGBA") and image.format == "TIFF" and tags[BITS][0] > 8:
        if tags.get(PLANAR) == 2:  # Pillow misreads these
            return _other_tiff(data)
        image.info[DEEP] = data
    elif image.format == "PNG" and _raw_mode(image) in ("RGB;16B", "RGBA;16B"):
        image.info[DEEP] = data
    return image


def _other_tiff(data: Bytes) -> "Image":
    """Decode a TIFF that Pillow does not open. It comes with 8 bits."""
    from PIL import Image

    from shardwright.core.samples.tiff import Unsupported, read_tiff

    try:
        values, orientation = read_tiff(data, MAX_PIXELS // 2)
    except Unsupported as error:
        raise BadImage(f"unsupported image: {error}") from None
    except MemoryError:
        raise
    except Exception:  # as above
        raise BadImage("bad image: a broken tiff file") from None
    has_alpha = values.ndim == 3 and values.shape[2] in (2, 4)
    levels, guessed = to_8_bits(values[..., :-1] if has_alpha else values)
    if has_alpha:
        levels = np.dstack([levels, to_8_bits(values[..., -1], values[..., -1].max())[0]])
    image = Image.fromarray(levels)
    image.format, image.info[DEEP], image.info[GUESSED] = "TIFF", None, guessed
    image.getexif()[ORIENTATION] = orientation
    return image


def _raw_mode(image: "Image") -> str:
    """Return Pillow's name for the stored pixels of an image that is not yet decoded."""
    arguments = next((tile.args for tile in getattr(image, "tile", ())), "")
    return str(arguments[0] if isinstance(arguments, tuple) else arguments)


def is_deep(image: "Image") -> bool:
    """Whether its file has more than 8 bits a value."""
    return image.mode[0] in "IF" or DEEP in image.info


def load_pixels(image: "Image") -> "Image":
    try:
        image.load()
    except MemoryError:
        raise
    except Exception as error:  # as above
        raise BadImage(f"bad image: cut short or damaged ({error})") from None
    return image


def upright(image: "Image") -> "Image":
    """Decode an image, and turn it as its EXIF orientation says."""
    from PIL import ImageOps

    load_pixels(image)
    try:
        ImageOps.exif_transpose(image, in_place=True)
    except MemoryError:
        raise
    except Exception:  # viewers ignore broken EXIF data too
        image.info.pop("exif", None)
    return image


def as_seen(image: "Image") -> "Image":
    """Return the picture in RGB as a viewer shows it: upright, 8 bits deep, and on white."""
    from PIL import Image

    image = upright(image)
    if is_deep(image):
        image = _with_8_bits(image)
    try:
        if image.has_transparency_data:
            layer, image = image.convert("RGBA"), Image.new("RGB", image.size, "white")
            image.paste(layer, mask=layer)
        return image if image.mode == "RGB" else image.convert("RGB")
    except (ValueError, OSError) as error:
        raise BadImage(f"bad image: its colours cannot be read ({error})") from None


def _with_8_bits(image: "Image") -> "Image":
    """Scale a deep image's values, which converting would clip. Its `info` gets `GUESSED`.

    White is what a TIFF states, by 12 bits or its greatest value, and 65,535 in a PNG with a value
    of 4,096 or more. For any other image, `to_8_bits` chooses it.
    """
    from PIL import Image

    tags = getattr(image, "tag_v2", {})
    if image.mode[0] in "IF":
        values: NDArray[Any] = np.asarray(image)
        if tags.get(BITS) == (32,) and tags.get(SAMPLE_FORMAT, (1,)) == (1,):
            values = values.view(np.uint32)  # Pillow takes them for signed
    elif image.info[DEEP] is not None:
        values = np.asarray(image)[..., :3].astype(np.uint16) << 8
        if values.max() < 1 << 14:
            values |= _low_bytes(image.info[DEEP])
    else:
        return image
    white = 4095 if tags.get(BITS) == (12,) else max(tags.get(STATED_WHITE, (0,)))
    if image.format == "PNG" and values.max() >= 1 << 12:  # browsers show it, if dimly
        white = 0xFFFF
    levels, image.info[GUESSED] = to_8_bits(values, white if white < 0xFFFF or not tags else None)
    shown = Image.fromarray(255 - levels if tags.get(PHOTOMETRIC) == 0 else levels)
    if image.mode == "RGBA":
        shown.putalpha(image.getchannel("A"))
    return shown


def _low_bytes(data: Bytes) -> NDArray[np.uint8]:
    """Decode 16-bit colour in the other byte order, as Pillow keeps only each value's high byte."""
    image: Any = open_image(data)
    mode = _raw_mode(image)
    is_little = mode.endswith("L") or (mode.endswith("N") and sys.byteorder == "little")
    mode = mode[:-1] + ("B" if is_little else "L")
    image.tile = [
        tile._replace(args=(mode, *tile.args[1:]) if isinstance(tile.args, tuple) else mode)
        for tile in image.tile
    ]
    return np.asarray(upright(image))[..., :3]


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
