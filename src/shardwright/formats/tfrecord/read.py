"""The `tfrecord` source. It needs no TensorFlow.

The survey decodes every record to learn what each feature holds (`census`). From all surveys each
feature gets one `Layout`, and reading decodes again and builds the arrays to match.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from shardwright.core.ledger import Ledger
from shardwright.core.samples import columns
from shardwright.core.source import InputSchema, Source
from shardwright.formats.tfrecord.arrays import ArrayBuilder
from shardwright.formats.tfrecord.decoder import decode
from shardwright.formats.tfrecord.framing import read_blocks
from shardwright.formats.tfrecord.layout import conflict, settle_field
from shardwright.formats.tfrecord.settings import Feature, Tfrecord
from shardwright.formats.tfrecord.statistics import join_surveys, survey_file
from shardwright.formats.tfrecord.tfds import declared_features
from shardwright.storage.inputs.input import Input
from shardwright.util import text
from shardwright.util.errors import BuildError, suggest
from shardwright.util.words import counted


class TfrecordSource(Source[Tfrecord]):
    def infer_schema(self, item: Input) -> InputSchema:
        return InputSchema(survey_file(item.path))

    def unify_schemas(
        self, facts: Sequence[tuple[Input, Any]], wanted: columns.Wanted
    ) -> pa.Schema:
        seen = join_surveys(facts)
        features = _by_column_name(list(seen))
        overrides = self.settings.features or {}
        for name in (name for name in overrides if name not in features):
            raise BuildError(
                f"source.features: no record has a feature '{name}'. {suggest(name, features)}"
            )
        folders = sorted({Path(item.path).parent for item, _ in facts})
        declared = declared_features(folders) | overrides
        fields = []
        for name, feature in sorted(features.items()):
            is_wanted = wanted is None or name in wanted
            given = declared[name] if is_wanted and name in declared else Feature()
            typed = given.dtype or given.names or given.names_file
            if len(seen[feature].kinds) > 1 and is_wanted and not typed:
                raise conflict(name, seen[feature])
            fields.append(settle_field(name, feature, seen[feature], given))
        return pa.schema(fields)

    def read(self, item: Input, schema: pa.Schema, ledger: Ledger) -> Iterator[pa.RecordBatch]:
        for path in map(Path, self.settings.sidecars([str(Path(item.path).parent)])):
            with suppress(UnicodeError):  # where its names are needed, `settle` has refused it
                if warning := text.decode(path.read_bytes()).warning:
                    ledger.warn(
                        f"{path.name}: {counted(warning, 1)}".replace(
                            "set `encoding`", "save it as UTF-8"
                        )
                    )
        builders = [ArrayBuilder(field) for field in schema]
        for block in read_blocks(item.path):
            decoded, rows = decode(block), len(block.starts)
            arrays = []
            for builder in builders:
                if column := decoded.columns.get((builder.layout.feature, builder.layout.is_list)):
                    arrays.append(builder.build(column, rows, decoded.rejected))
                else:
                    arrays.append(pa.nulls(rows, builder.field.type))
            positions = np.arange(block.first, block.first + rows)
            keys = columns.row_keys(item.name, positions)
            batch = columns.make_batch(schema, arrays, keys, positions)
            for row, reason in sorted(decoded.rejected.items()):
                ledger.reject_unread(block.first + row, keys[row].as_py(), reason)
            if decoded.rejected:
                batch = batch.filter(~np.isin(np.arange(rows), list(decoded.rejected)))
            yield batch


def _by_column_name(features: list[tuple[str, bool]]) -> dict[str, tuple[str, bool]]:
    """A feature keeps its name, unless that is reserved, empty or taken."""
    named: dict[str, tuple[str, bool]] = {}
    for feature in sorted(features, key=lambda feature: feature[::-1]):
        name, is_list = feature
        while not name or name in columns.BOOKKEEPING or name in named:
            name = f"{'feature_lists' if is_list else 'features'}/{name}"
        named[name] = feature
    return named
