"""The settings of each source, and the list of them."""

from shardwright.config.sources.datasets import Datasets
from shardwright.config.sources.google_tn import GoogleTn
from shardwright.config.sources.lance import LanceTables
from shardwright.config.sources.members import Folder, PlainTar, Tar, Zip
from shardwright.config.sources.parquet import Parquet
from shardwright.config.sources.text import Csv, Jsonl
from shardwright.config.sources.tfrecord import Tfrecord
from shardwright.config.sources.upstream import Mix, OneDataset

Source = (
    Parquet
    | Zip
    | Folder
    | Tar
    | PlainTar
    | Csv
    | Jsonl
    | Tfrecord
    | Datasets
    | GoogleTn
    | LanceTables
    | OneDataset
    | Mix
)
