"""The source `tfrecord`. It needs no TensorFlow.

Records are decoded a block at a time. The statistics of all files give each feature one
`FeatureLayout`, and the arrays are built to match it.
"""

from collections.abc import Generator, Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa

from shardwright.core.ledger import Ledger
from shardwright.core.samples import columns
from shardwright.core.source import InputSchema, Source
from shardwright.formats.tfrecord.arrays import ArrayBuilder
from shardwright.formats.tfrecord.decoder import FeatureId, decode
from shardwright.formats.tfrecord.framing import Block, read_blocks
from shardwright.formats.tfrecord.layout import conflict, feature_field
from shardwright.formats.tfrecord.settings import Feature, Tfrecord
from shardwright.formats.tfrecord.statistics import FileStatistics, RecordTypes, merge_statistics
from shardwright.formats.tfrecord.tfds import declared_features
from shardwright.storage.inputs.input import Input
from shardwright.util import text
from shardwright.util.errors import BuildError, suggest
from shardwright.util.words import counted


class TfrecordSource(Source[Tfrecord, RecordTypes]):
    def infer_schema(self, item: Input) -> InputSchema[RecordTypes]:
        return InputSchema(_types_in(read_blocks(item.path)))

    def guess_schema(self, item: Input) -> RecordTypes:
        return _types_in(islice(read_blocks(item.path), 1))

    def unify_schemas(
        self, inferred: Sequence[tuple[Input, RecordTypes]], wanted: columns.Wanted
    ) -> pa.Schema:
        seen = merge_statistics(inferred)
        features = _by_column_name(seen)
        overrides = self.settings.features or {}
        for name in overrides:
            if name not in features:
                raise BuildError(
                    f"source.features: no record has a feature '{name}'. {suggest(name, features)}"
                )
        folders = sorted({Path(item.path).parent for item, _ in inferred})
        declared = declared_features(folders) | overrides
        fields = []
        for name, feature in sorted(features.items()):
            is_wanted = wanted is None or name in wanted
            given = declared[name] if is_wanted and name in declared else Feature()
            has_type = given.dtype or given.names or given.names_file
            if len(seen[feature].kinds) > 1 and is_wanted and not has_type:
                raise conflict(name, seen[feature])
            fields.append(feature_field(name, feature, seen[feature], given))
        return pa.schema(fields)

    def read(self, item: Input, schema: pa.Schema, ledger: Ledger) -> Iterator[pa.RecordBatch]:
        return self.read_and_infer(item, schema, ledger)  # the statistics cost next to nothing

    def read_and_infer(
        self, item: Input, schema: pa.Schema, ledger: Ledger
    ) -> Generator[pa.RecordBatch, None, RecordTypes]:
        self._warn_of_encodings(item, ledger)
        builders = [ArrayBuilder(field) for field in schema]
        statistics = FileStatistics()
        for block in map(decode, read_blocks(item.path)):
            statistics.add(block)  # first, as the builders add to the rejected rows
            arrays = [builder.build(block) for builder in builders]
            positions = np.arange(block.first, block.first + block.rows)
            keys = columns.row_keys(item.name, positions)
            batch = columns.make_batch(schema, arrays, keys, positions)
            for row, reason in sorted(block.rejected.items()):
                ledger.reject_unread(block.first + row, keys[row].as_py(), reason)
            if block.rejected:
                batch = batch.filter(~np.isin(np.arange(block.rows), list(block.rejected)))
            yield batch
        return statistics.to_json()

    def _warn_of_encodings(self, item: Input, ledger: Ledger) -> None:
        """Warn of each sidecar file, such as one of class names, that is not UTF-8."""
        for path in map(Path, self.settings.sidecars([str(Path(item.path).parent)])):
            try:
                warning = text.decode(path.read_bytes()).warning
            except UnicodeError:  # if its names were needed, `unify_schemas` has refused it
                continue
            if warning:
                message = counted(warning, 1).replace("set `encoding`", "save it as UTF-8")
                ledger.warn(f"{path.name}: {message}")


def _types_in(blocks: Iterable[Block]) -> RecordTypes:
    statistics = FileStatistics()
    for block in blocks:
        statistics.add(decode(block))
    return statistics.to_json()


def _by_column_name(features: Iterable[FeatureId]) -> dict[str, FeatureId]:
    """Name each column after its feature, unless that name is reserved, empty or taken."""
    named: dict[str, FeatureId] = {}
    for feature in sorted(features, key=lambda feature: feature[::-1]):
        name, is_list = feature
        while not name or name in columns.BOOKKEEPING or name in named:
            name = f"{'feature_lists' if is_list else 'features'}/{name}"
        named[name] = feature
    return named
