"""The step `cast`."""

import pyarrow as pa

from shardwright.base.errors import BuildError
from shardwright.config.steps.base import TIMESTAMP
from shardwright.config.steps.columns import Cast
from shardwright.records import columns
from shardwright.records.casting import exact_cast, reject_misfits
from shardwright.records.images import reject_broken
from shardwright.records.ledger import Ledger
from shardwright.steps.base import Step


def named_field(name: str, type_name: str) -> pa.Field:
    """The field for one of the config's type names."""
    if type_name == "image":
        return columns.image_field(name)
    if timestamp := TIMESTAMP.fullmatch(type_name):
        return pa.field(name, pa.timestamp(*timestamp.groups()))
    return pa.field(name, pa.type_for_alias(type_name))


class CastStep(Step[Cast]):
    def reads(self) -> list[str]:
        return list(self.settings.columns)

    def apply(self, batch: pa.RecordBatch, ledger: Ledger) -> pa.RecordBatch:
        for name, type_name in self.settings.columns.items():
            source, target = columns.field_of(batch.schema, name), named_field(name, type_name)
            try:
                exact_cast(pa.nulls(1, source.type), target.type)
            except (pa.ArrowNotImplementedError, pa.ArrowTypeError):
                raise BuildError(
                    f"'{name}' is {columns.describe(source)}, which cannot become {type_name}. "
                    "For arrays, use the step `tensors`."
                ) from None
            batch = reject_misfits(batch, name, target.type, f"does not fit {type_name}", ledger)
            batch = columns.replace_column(batch, target, exact_cast(batch[name], target.type))
            if columns.is_image(target):
                batch = reject_broken(batch, name, ledger)
        return batch
