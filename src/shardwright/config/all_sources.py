"""The settings of each source, and the list of them."""

from shardwright.formats.datasets.settings import Datasets
from shardwright.formats.files.settings import Folder, PlainTar, Tar, Zip
from shardwright.formats.google_tn.settings import GoogleTn
from shardwright.formats.lance.source_settings import LanceTables
from shardwright.formats.parquet.source_settings import Parquet
from shardwright.formats.text.settings import Csv, Jsonl
from shardwright.formats.tfrecord.settings import Tfrecord
from shardwright.formats.upstream.settings import Mix, OneDataset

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
