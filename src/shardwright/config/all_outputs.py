"""The settings of each output, and the list of them."""

from typing import get_args

from shardwright.config.output import OutputSettings
from shardwright.formats.huggingface.settings import Huggingface
from shardwright.formats.lance.settings import Lance
from shardwright.formats.megatron.settings import Megatron
from shardwright.formats.parquet.settings import Parquet
from shardwright.formats.webdataset.settings import Webdataset

Output = Webdataset | Huggingface | Lance | Parquet | Megatron


def output_named(name: str) -> OutputSettings:
    """A format's default settings, for those who have only a manifest."""
    return next(kind for kind in get_args(Output) if kind.format_name() == name)(format=name)
