"""The `datasets` source: files as the built-in loaders of Hugging Face `datasets` see them."""

from typing import Any

from shardwright.config.sources.datasets import Datasets
from shardwright.records.context import Context
from shardwright.sources.base import Source
from shardwright.sources.datasets.json_files import JsonSource
from shardwright.sources.datasets.tables import LoaderSource


def open_source(settings: Datasets, context: Context) -> Source[Any]:
    return (JsonSource if settings.builder == "json" else LoaderSource)(settings, context)
