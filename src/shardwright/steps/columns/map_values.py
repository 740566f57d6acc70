"""The step `map_values`."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shardwright.core.ledger import Ledger
from shardwright.core.samples.columns import (
    as_mask,
    class_names,
    describe,
    field_of,
    replace_column,
)
from shardwright.core.step import Step
from shardwright.steps.columns.settings import MapValues
from shardwright.util.errors import BuildError


class MapValuesStep(Step[MapValues]):
    def reads(self) -> list[str]:
        return [self.settings.column]

    def apply(self, batch: pa.RecordBatch, ledger: Ledger) -> pa.RecordBatch:
        name, default = self.settings.column, self.settings.default
        old, new = self._tables(field_of(batch.schema, name))
        values = batch[name].cast(old.type)
        places = pc.index_in(values, value_set=old)
        unlisted = as_mask(places.is_null()) & as_mask(values.is_valid())
        mapped = new.take(pc.if_else(unlisted, pa.scalar(len(old), places.type), places))
        batch = replace_column(batch, pa.field(name, new.type), mapped)
        rows = np.flatnonzero(unlisted).tolist() if default is None else []
        reasons = {row: f"no mapping for '{name}': {str(values[row])[:80]}" for row in rows}
        return ledger.drop_rows(batch, reasons, "rejected")

    def _tables(self, field: pa.Field) -> tuple[pa.Array, pa.Array]:
        """Return the old values in the column's type, and the new ones followed by the default."""
        mapping = self.settings.values
        try:
            numbers = {name: str(number) for number, name in enumerate(class_names(field) or ())}
            old = pa.array([numbers.get(key, key) for key in mapping])
            old = old if pa.types.is_null(field.type) else old.cast(field.type)
        except pa.ArrowException as error:
            raise BuildError(
                f"the keys of `values` must be {describe(field)}, as '{field.name}' is ({error})."
            ) from None
        try:
            return old, pa.array([*mapping.values(), self.settings.default])
        except (pa.ArrowException, OverflowError):
            raise BuildError("the new values and `default` must all have one type.") from None
