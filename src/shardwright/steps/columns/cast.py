"""The step `cast`."""

import pyarrow as pa

from shardwright.config.step import TIMESTAMP
from shardwright.core.ledger import Ledger
from shardwright.core.samples import columns
from shardwright.core.samples.casting import exact_cast, reject_misfits
from shardwright.core.samples.media import reject_broken
from shardwright.core.samples.nested import is_file, recast
from shardwright.core.samples.notes import Notes
from shardwright.core.step import Step
from shardwright.steps.columns.settings import Cast
from shardwright.util.errors import BuildError
from shardwright.util.media import MEDIA


def text_field(schema: pa.Schema, name: str) -> pa.Field:
    """Look up a text column, or raise an error that says how this one can become text."""
    field = columns.field_of(schema, name)
    if field.type in (pa.string(), pa.null()):
        return field
    if columns.is_list(field.type) and field.type.value_type == pa.string():
        hint = "`explode` it first, or join its items in a `python` step."
    elif pa.types.is_nested(field.type) or columns.medium(field):
        hint = "Name a column of text, or make one in a `python` step."
    else:
        hint = "`cast` it to string first."
    raise BuildError(f"'{name}' is {columns.describe(field)}. {hint}")


def named_field(name: str, type_name: str) -> pa.Field:
    """Make the field for one of the config's type names."""
    if type_name in MEDIA:
        return columns.media_field(name, type_name)
    if type_name == "json":
        return Notes(free_json=True).field(name, pa.string())
    if timestamp := TIMESTAMP.fullmatch(type_name):
        return pa.field(name, pa.timestamp(*timestamp.groups()))
    return pa.field(name, pa.type_for_alias(type_name))


class CastStep(Step[Cast]):
    def reads(self) -> list[str]:
        return list(self.settings.columns)

    def apply(self, batch: pa.RecordBatch, ledger: Ledger) -> pa.RecordBatch:
        targets = {}
        for name, type_name in self.settings.columns.items():
            source, target = columns.field_of(batch.schema, name), named_field(name, type_name)
            if Notes.of(target).free_json:
                raise BuildError(f"only a `python` step can make '{name}' json, by its `types`.")
            if is_file(source.type) and target.type == pa.binary():
                batch = columns.replace_column(batch, target, recast(batch[name], target.type))
                source = target
            try:
                exact_cast(pa.nulls(1, source.type), target.type)
            except (pa.ArrowNotImplementedError, pa.ArrowTypeError):
                raise BuildError(
                    f"'{name}' is {columns.describe(source)}, which cannot become {type_name}. "
                    "Use the step `tensors` for arrays, and a `python` step for anything else."
                ) from None
            batch = reject_misfits(batch, name, target.type, f"does not fit {type_name}", ledger)
            if columns.medium(target):
                batch = columns.replace_column(batch, target, exact_cast(batch[name], target.type))
                batch = reject_broken(batch, target, ledger)
            else:
                targets[name] = target
        # All at once, since replacing one column takes time for each of the others.
        fields = [targets.get(field.name, field) for field in batch.schema]
        arrays = [
            exact_cast(array, field.type) if field.name in targets else array
            for field, array in zip(fields, batch.columns, strict=True)
        ]
        return pa.RecordBatch.from_arrays(arrays, schema=pa.schema(fields))
