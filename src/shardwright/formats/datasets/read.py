"""The `datasets` source: files as the built-in loaders of Hugging Face `datasets` see them."""

from typing import Any

from shardwright.core.context import Context
from shardwright.core.source import Source
from shardwright.formats.datasets.json_files import JsonSource
from shardwright.formats.datasets.settings import Datasets
from shardwright.formats.datasets.tables import LoaderSource


def open_source(settings: Datasets, context: Context) -> Source[Any]:
    if settings.builder == "json":
        return JsonSource(settings, context)
    return LoaderSource(settings, context)
