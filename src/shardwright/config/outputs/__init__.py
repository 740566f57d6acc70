"""The settings of each output, and the list of them."""

from typing import get_args

from shardwright.config.outputs.base import OutputSettings
from shardwright.config.outputs.huggingface import Huggingface
from shardwright.config.outputs.lance import Lance
from shardwright.config.outputs.megatron import Megatron
from shardwright.config.outputs.parquet import Parquet
from shardwright.config.outputs.webdataset import Webdataset

Output = Webdataset | Huggingface | Lance | Parquet | Megatron


def output_named(name: str) -> OutputSettings:
    """A format's default settings, for those who have only a manifest."""
    return next(kind for kind in get_args(Output) if kind.format_name() == name)(format=name)
