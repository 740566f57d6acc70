"""Settings of the source `tar` and the output `webdataset`."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, model_validator

from shardwright.config.base import Count, Name, Names, Size, mistake
from shardwright.config.output import OutputSettings, Remainder, Splits
from shardwright.config.text import Encoding
from shardwright.formats.files.settings import MemberSourceSettings
from shardwright.formats.webdataset import trainers


def _extension(text: str) -> str:
    if not re.fullmatch(r"[a-z0-9_-]+(\.[a-z0-9_-]+)*", text) or len(text) > 48:
        raise ValueError(
            "an extension has at most 48 lower-case letters, digits, '_', '-' and inner dots, "
            "like `jpg` or `mask.png`."
        )
    return text


Members = dict[
    Annotated[str, AfterValidator(_extension)], Name | Annotated[list[Name], Field(min_length=1)]
]


class Webdataset(OutputSettings):
    """Tar shards with index files for wids, DALI, open_clip, Energon and NeMo.

    In JSON and pickles, times and decimals are text, a duration is a count of its unit, and a map
    is a list of pairs. JSON may hold `NaN`. Nulls are kept in a JSON object and under `"*"`.
    Pickled arrays load under NumPy 1 and 2.
    """

    code = "shardwright.formats.webdataset.write:WebdatasetOutput"
    version = 6
    merges_remainders = True
    has_early_shards = True
    outside_parts = (*OutputSettings.outside_parts, "factor", "remainder")
    ignored_files = (f"{trainers.ENERGON_FOLDER}/*", "*.tar.idx.tmp", "*.tar.lock")
    format: Literal["webdataset"]

    members: Annotated[Members, Field(min_length=1)] | None = None
    """A map from extension to a column, a list of columns, or `"*"`. The extension picks the
    encoding (`txt`, `cls`, `json`, `npy`, `npz`, `pickle`, `pkl`); bytes go in unchanged. A list of
    files becomes `0.jpg`, `1.jpg` and so on. By default the members follow from the columns' types.
    An extension has up to 48 lower-case letters, digits, `_`, `-` and inner dots. A sample is
    rejected if a list has over 100,000 files, or a time lies outside the years 1 to 9999."""
    optional: Names | None = None
    """Extensions of members that a sample may lack. A null then leaves the member out, where it
    would otherwise reject the sample."""
    samples_per_shard: Count | None = None
    """The most samples in a shard. Given alone, it makes the shards equal."""
    bytes_per_shard: Size | None = None
    """The largest tar, such as `500MB`; 1GB when neither bound is given. A larger sample gets a
    shard to itself."""
    factor: Count = 1
    """The shard count of `train` is a multiple of this: your ranks times the loader workers of
    each. Needs `samples_per_shard` alone."""
    remainder: Remainder | None = None
    """What becomes of `train` samples that do not fill a shard or a multiple of `factor`.
    `keep`: one short last shard (the default when `factor` is 1). `hold`: left out until more
    data completes them (the default otherwise). `spread`: nothing is left out, and shard sizes
    differ by at most one sample."""

    def limits(self) -> tuple[int | None, int | None]:
        if self.samples_per_shard is None and self.bytes_per_shard is None:
            return None, 10**9
        return self.samples_per_shard, self.bytes_per_shard

    def evenness(self) -> tuple[int, Remainder]:
        return self.factor, self.remainder or ("keep" if self.factor == 1 else "hold")

    @staticmethod
    def loading_lines(folder: str, name: str, splits: Splits) -> dict[str, str]:
        return trainers.loading_lines(folder, name, splits[name])

    @staticmethod
    def loading_line_for(shards: str, folder: str, name: str) -> str:
        return trainers.loading_line_for(shards)

    @staticmethod
    def accepts_rewritten(path: Path, splits: Splits) -> bool:
        from shardwright.formats.webdataset.rewritten import is_usable

        return is_usable(path, splits)

    @staticmethod
    def notes(folder: str, name: str, split: Mapping[str, Any]) -> list[str]:
        """Readers deal whole shards out to ranks and their workers."""
        if name != "train":
            return []
        sizes = [shard["samples"] for shard in split["shards"]]
        if len(sizes) == 1:
            problem = "one shard feeds one worker, so several ranks would come out uneven"
        elif max(sizes) - min(sizes) > 1:
            problem = (
                f"with {min(sizes):,} to {max(sizes):,} samples a shard, ranks come out uneven"
            )
        else:
            slack = "" if min(sizes) == max(sizes) else ", to within one sample a shard"
            return [f"ranks come out even if ranks times workers divides {len(sizes):,}{slack}"]
        return [f"{problem}: set `samples_per_shard`, and `factor` to ranks times workers"]

    @model_validator(mode="after")
    def _can_be_even(self) -> "Webdataset":
        if self.factor > 1 and self.remainder == "keep":
            raise mistake("remainder", "`keep` needs `factor: 1`. Use `hold` or `spread`.")
        needs_counts = self.factor > 1 or self.remainder == "spread"
        if needs_counts and (self.samples_per_shard is None or self.bytes_per_shard is not None):
            raise mistake(
                "factor" if self.factor > 1 else "remainder",
                "needs shards of equal count. Set `samples_per_shard`, and no `bytes_per_shard`.",
            )
        return self


class Tars(MemberSourceSettings):
    """WebDataset shards, plain or compressed. Each extension becomes a column. Besides images,
    `txt`, `text` and `json` are text, and `cls`, `cls2`, `id`, `index` and `inx` are integers. Any
    other is bytes, of which `cast: {flac: audio}` makes sound.

    A tar with over 256 different extensions, or an extended header of over 1 MiB, is a bad file. In
    a compressed tar, links are slow: pack it with `--hard-dereference`.
    """

    code = "shardwright.formats.webdataset.read:TarSource"
    version = 2
    infers_by_reading = True
    guesses_types = True
    reads_by_ranges = True
    format: Literal["tar"]
    encoding: Encoding | None = None
    """Of the names and the text members, such as `gbk`. Text is passed on as UTF-8."""
