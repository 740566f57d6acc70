"""Settings of the sources whose samples are named files."""

from typing import Annotated, Literal

from pydantic import Field

from shardwright.config.base import Size
from shardwright.config.sources.base import FileSource
from shardwright.config.sources.text import Encoding, Table, TextSettings


class MemberSourceSettings(FileSource):
    table: Table | None = None
    """Extra columns, such as captions. With a table, `.txt` and `.json` files beside the images
    of a zip or folder are ignored."""
    max_member_bytes: Annotated[Size, Field(le=2**30)] = 2**28
    """A sample with a larger file is rejected unread, which keeps memory bounded. The default is
    256MiB, and the most is 1GiB."""


class ImageSourceSettings(MemberSourceSettings, TextSettings):
    class_folders: Literal["auto"] | bool = "auto"
    """Whether the name of an image's folder is its class, in the column `label`. `auto`: yes if
    all images lie in two or more folders side by side, with no table, `.txt` or `.json` files."""
    json_files: Literal["columns", "text", "ignore"] = "columns"
    """What becomes of the `.json` file beside an image. `columns`: each field is a column. `text`:
    the whole file is the column `json`, which suits files that differ in their fields or types."""


class Zip(ImageSourceSettings):
    """Zip archives of images, which arrive in their original bytes as the column `image`. A
    same-named `.txt` file is the column `caption`."""

    code = "sources.zip:ZipSource"
    version = 2
    format: Literal["zip"]


class Folder(ImageSourceSettings):
    """Loose images, with same-named `.txt` or `.json` files, a table, or class sub-folders."""

    code = "sources.folder:FolderSource"
    version = 2
    an_input_is = "a run of loose files"
    mb_per_second = 10
    format: Literal["folder"]


class Tar(MemberSourceSettings):
    """WebDataset shards, plain or compressed. Each extension becomes a column."""

    code = "sources.tar:TarSource"
    version = 2
    slow_survey = True
    format: Literal["tar"]
    encoding: Encoding | None = None
    """Of the names and the text members, such as `gbk`. Text is passed on as UTF-8."""
