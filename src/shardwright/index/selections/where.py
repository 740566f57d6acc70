"""`where`: keeps the samples for which an SQL expression is true."""

import pyarrow as pa

from shardwright.config.curation import Criterion
from shardwright.core.condition import Condition
from shardwright.core.errors import about
from shardwright.index.selection import SampleIndex, Selection


class Where(Selection):
    def apply(self, index: SampleIndex) -> None:
        assert self.dataset.where
        condition = Condition(self.dataset.where)
        wanted = {f"c{n}": Criterion(name, "value") for n, name in enumerate(condition.columns)}
        reason = f"fails `where`: {' '.join(condition.text.split())}"
        for batch in index.kept(**wanted):
            named = zip(wanted, condition.columns, strict=True)
            schema = pa.schema(batch.field(alias).with_name(name) for alias, name in named)
            columns = pa.record_batch(batch.select(list(wanted)).columns, schema=schema)
            with about("where"):
                holds = condition.holds(columns if wanted else batch)
            index.drop(batch["sample"].filter(~holds), "filtered", reason)
