"""Settings of `source.table`, with those that say how its files are read."""

from shardwright.config.table import SideTable
from shardwright.formats.csv.settings import DelimitedSettings


class Table(SideTable, DelimitedSettings):
    """Extra columns for the members of an archive or folder."""
