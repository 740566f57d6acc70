"""Settings of the sources whose samples are named files."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, model_validator

from shardwright.config.base import Name, Size, mistake
from shardwright.config.source import LARGEST_FILE, FileSource, SplitDetail
from shardwright.config.splits import GlobsBySplit, by_split, check_splits, chosen_from, for_split
from shardwright.config.text import TextSettings
from shardwright.util.globs import FIELD
from shardwright.util.media import SAMPLE_EXTENSIONS, SIDECAR_EXTENSIONS
from shardwright.util.pairing import Roles


def _has_fields(pattern: str) -> str:
    names = FIELD.findall(pattern)
    if not names or len(set(names)) < len(names):
        raise ValueError("needs each of its columns once, in braces: `{label}/**`.")
    return pattern


class MemberSourceSettings(FileSource):
    has_members = True
    max_member_bytes: Annotated[Size, Field(le=2**30)] = LARGEST_FILE
    """A sample with a larger file is rejected unread, which keeps memory bounded. The default is
    256MiB, and the most is 1GiB."""

    @property
    def largest_file(self) -> int:
        return self.max_member_bytes


class SampleFileSettings(MemberSourceSettings, TextSettings):
    media: Literal["image", "audio", "video", "text"] = "image"
    """Which files are the samples, and the name of their column. `text`: one document a file.
    Images are jpg, jpeg, jfif, png, webp, gif, bmp, tif, tiff and avif. Sound is wav, flac, mp3,
    ogg, oga, opus, m4a, aac, aiff, aif, au, sph and wma. Video is mp4, m4v, mov, mkv, webm, avi,
    mpg, mpeg, ogv, wmv and flv. Text is txt and md."""
    caption_extension: Annotated[str, Field(pattern=r"^[a-z0-9]+$")] = "txt"
    """Of the same-named file that is the column `caption`, such as `caption` or `lab`. `1.jpg.txt`
    goes before `1.txt`."""
    class_folders: Literal["auto"] | bool = "auto"
    """Whether the name of a file's folder is its class, in the column `label`. `auto`: yes if all
    lie in two or more folders side by side, with no table, `.txt` or `.json` files. There must be
    more files than folders, and with archives, one that holds several folders."""
    from_path: Annotated[
        dict[str, Annotated[str, AfterValidator(_has_fields)]] | None, by_split(str)
    ] = None
    """A glob over a sample's automatic key, or a map from split name to one. Each `{name}` in it is
    a column of text, and `{label}` is the class: `{label}/images/*`. A key that does not match gets
    nulls."""
    classes: Literal["sorted", "numeric"] | Annotated[list[Name], Field(min_length=1)] | None = None
    """How classes are numbered: `sorted` by name (the default), `numeric` as the names say, or in
    the order of this list. Numbers stay below 1,048,576."""
    json_files: Literal["columns", "text", "ignore"] = "columns"
    """What becomes of the `.json` file beside a sample. `columns`: each field is a column, with the
    prefix `json_` if its name is taken. `text`: the whole file is the column `json`, which suits
    files that differ in their fields or types. It is needed past 1,000 different fields."""

    @property
    def roles(self) -> Roles:
        samples, beside = SAMPLE_EXTENSIONS[self.media], (self.caption_extension, "json")
        return (
            Roles(samples, (), SIDECAR_EXTENSIONS)
            if self.describes_members
            else Roles(samples, beside)
        )

    @property
    def path_columns(self) -> list[str]:
        patterns = (self.from_path or {}).values()
        return list(dict.fromkeys(name for one in patterns for name in FIELD.findall(one)))

    def detail(self, split: str) -> SplitDetail:
        detail = super().detail(split)
        if pattern := for_split(self.from_path, split):
            detail["from_path"] = pattern
        return detail

    @model_validator(mode="after")
    def _one_kind_of_label(self) -> Any:
        check_splits("from_path", self.from_path, self.splits)
        for name in {self.media, "caption", "json"}.intersection(self.path_columns):
            raise mistake(
                "from_path", f"the column '{name}' comes from a file. Choose another name."
            )
        if "label" in self.path_columns and self.class_folders is True:
            raise mistake("class_folders", "cannot be combined with `{label}` in `from_path`.")
        if isinstance(self.classes, list) and len(set(self.classes)) < len(self.classes):
            raise mistake("classes", "lists a name twice.")
        return self


class ArchiveSettings(SampleFileSettings):
    inside: GlobsBySplit | None = None
    """Globs of the members to read, or a map from split name to those of that split. A folder
    stands for all below it, and a glob that starts with `!` leaves members out."""

    @property
    def files_by_split(self) -> dict[str, list[str]]:
        return chosen_from(super().files_by_split, self.inside, "train")

    def detail(self, split: str) -> SplitDetail:
        detail = super().detail(split)
        if inside := for_split(self.inside, split):
            detail["inside"] = inside
        return detail

    @model_validator(mode="after")
    def _splits_have_files(self) -> Any:
        check_splits("inside", self.inside, self.splits)
        return self


class Zip(ArchiveSettings):
    """Zip archives of images or other `media`, which arrive in their original bytes. A same-named
    `.txt` file is the column `caption`.

    Members may be stored, deflated, bzip2 or LZMA, and not encrypted. Names that are not UTF-8 are
    read as code page 437. A member is inflated up to its declared size, and then its CRC decides.
    One in LZMA may need up to 256 MiB of memory. An archive whose members claim more bytes than it
    has is a bad file.
    """

    code = "shardwright.formats.files.archives:ArchiveSource"
    reads_by_ranges = True
    has_byte_ranges = True
    version = 5
    format: Literal["zip"]


class PlainTar(ArchiveSettings):
    """Tars of ordinary files, plain or compressed, which are read as zips are. An uncompressed tar
    within one counts as a folder. Other nested tars are passed over, with a warning. A compressed
    one is unpacked twice: to list it, and to read it."""

    code = "shardwright.formats.files.archives:ArchiveSource"
    version = 2
    infers_by_reading = True
    format: Literal["plain_tar"]


class Folder(SampleFileSettings):
    """Loose images or other `media`, with same-named `.txt` or `.json` files, a table, or class
    sub-folders."""

    code = "shardwright.formats.files.folder:FolderSource"
    reads_by_ranges = True
    version = 4
    gather = "shardwright.formats.files.listing:gather"
    files_are_samples = True
    mb_per_second = 10
    format: Literal["folder"]
