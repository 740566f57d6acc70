"""What a file's name says about it. Standard library only."""

from collections import Counter
from collections.abc import Iterable

IMAGE_EXTENSIONS = ("jpg", "jpeg", "png", "webp", "gif", "bmp", "tif", "tiff", "avif", "jfif")
AUDIO_EXTENSIONS = (
    "wav", "flac", "mp3", "ogg", "oga", "opus", "m4a", "aac", "aiff", "aif", "au", "sph", "wma",
)  # fmt: skip
VIDEO_EXTENSIONS = ("mp4", "m4v", "mov", "mkv", "webm", "avi", "mpg", "mpeg", "ogv", "wmv", "flv")
MEDIA = {"image": IMAGE_EXTENSIONS, "audio": AUDIO_EXTENSIONS, "video": VIDEO_EXTENSIONS}
"""The first extension of each stands for files that differ in their formats."""
MEDIA_EXTENSIONS = {extension: medium for medium in MEDIA for extension in MEDIA[medium]}
SAMPLE_EXTENSIONS = MEDIA | {"text": ("txt", "md")}
"""The extensions of samples, for each value of the setting `media`."""
NOUNS = {"image": "image", "audio": "sound file", "video": "video", "text": "document"}
CAPTION_EXTENSIONS = ("txt", "caption", "tags", "lab")
TEXT_EXTENSIONS = (*CAPTION_EXTENSIONS, "md", "json", "xml", "html", "csv", "tsv", "srt", "vtt")
SIDECAR_EXTENSIONS = ("txt", "json")
SAME_FORMAT = {"jpeg": "jpg", "jfif": "jpg", "tif": "tiff"}
JUNK_NAMES = frozenset(("", ".DS_Store", "Thumbs.db", "desktop.ini"))
JUNK_FOLDERS = ("/__MACOSX/", "/.ipynb_checkpoints/")


def split_extension(path: str) -> tuple[str, str]:
    """The path without its last extension, and that extension in lower case."""
    stem, dot, extension = path.rpartition(".")
    return (stem, extension.lower()) if dot and "/" not in extension else (path, "")


def image_format(extension: str) -> str | None:
    """The one spelling of an image extension, or None for any other."""
    return SAME_FORMAT.get(extension, extension) if extension in IMAGE_EXTENSIONS else None


def medium_of(extension: str) -> str | None:
    """`image`, `audio` or `video`, or None for any other extension."""
    return MEDIA_EXTENSIONS.get(extension)


def other_media(extensions: Iterable[str]) -> str:
    """The hint for a source that finds no samples, but files with these extensions."""
    kinds = {one: kind for kind, own in SAMPLE_EXTENSIONS.items() for one in own}
    found = Counter(kinds[extension] for extension in extensions if extension in kinds)
    if found.keys() - {"text"}:
        del found["text"]  # they are captions
    hint = f", or set `media: {found.most_common(1)[0][0]}`" if found else ""
    return f"Check `source.files` and `source.format`{hint}."


def is_junk(path: str) -> bool:
    """Whether this is a folder entry, or something that a desktop left behind."""
    name = path.rpartition("/")[2]
    if name in JUNK_NAMES or name[:2] == "._":
        return True
    return "_" in path and any(folder in f"/{path}" for folder in JUNK_FOLDERS)
