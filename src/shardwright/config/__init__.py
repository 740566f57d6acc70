"""The config as validated models: the one source of defaults, checks, schema and reference."""

from shardwright.config.dataset import Dataset
from shardwright.config.load import load_config, read_config
from shardwright.config.top import Config

__all__ = ["Config", "Dataset", "load_config", "read_config"]
