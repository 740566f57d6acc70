"""The step `python`."""

import os
import reprlib
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import compress, groupby
from operator import itemgetter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shardwright.config.step import Tensor
from shardwright.core.ledger import Ledger
from shardwright.core.samples import columns
from shardwright.core.samples.columns import KEY, POSITION, Wanted
from shardwright.core.samples.families import member_keys
from shardwright.core.samples.free_json import json_values
from shardwright.core.samples.images import reject_broken, sniff
from shardwright.core.samples.notes import Notes
from shardwright.core.step import Step
from shardwright.steps.columns.cast import named_field
from shardwright.steps.python import values as python_values
from shardwright.steps.python.calls import Caller, CallResult, Check, SampleOrigin
from shardwright.steps.python.inference import guess_field
from shardwright.steps.python.settings import Python, files_of
from shardwright.steps.rowwise import Dropped, drop_each, in_multiples, in_pieces
from shardwright.util.errors import BuildError
from shardwright.util.processes import Workers

ROWS_AT_ONCE, BLOCK_ROWS = 1024, 256
# Types are inferred from the first samples: until there are so many results, calls or bytes.
ENOUGH_RESULTS, ENOUGH_CALLS, ENOUGH_BYTES = 256, 20_000, 256 << 20
DECLARE = "Give the type of each column that it adds under the step's `types`"
FILL = "Return `array.filled(value)`, and if you need it, the mask as another column."
REPLACE = "UTF-8 has no lone surrogates. Return `text.encode(errors='replace').decode()`."
HINTS = {
    "PIL": "Return its encoded bytes: `image.save(file := io.BytesIO(), 'PNG')`, then "
    "`file.getvalue()`.",
    "torch": "Return a NumPy array: `tensor.detach().cpu().numpy()`.",
}

Block = tuple[str, int, pa.RecordBatch]
"""Its input's name, its number there, and its rows."""
Done = tuple[list[pa.RecordBatch], Ledger]


class PythonStep(Step[Python]):
    def needs(self, wanted: Wanted) -> Wanted:
        return None

    def output_schema(
        self, schema: pa.Schema, sample: Iterator[tuple[str, pa.RecordBatch]]
    ) -> pa.Schema:
        for path in self.settings.depends_on:
            if not files_of(path):
                raise BuildError(f"there is no file {path}, which `depends_on` lists.")
        if not (self.triable or self.settings.file.is_file()):
            raise BuildError(f"there is no file {self.settings.file}, which `function` names.")
        results = self._first_results(sample) if self.triable else []
        self._record()
        before = {field.name: field for field in columns.user_fields(schema)}
        names = (
            [name for result in results for name in result.returned] if results else list(before)
        )
        fields = []
        for name in dict.fromkeys([*names, *self.settings.types]):
            if name in self.settings.types:
                fields.append(_declared(name, self.settings.types[name]))
            elif not self.triable:
                fields.append(before[name])
            else:
                values = [result.returned.get(name) for result in results]
                fields.append(guess_field(name, values, before))
            self._column(fields[-1], results)
        return columns.with_bookkeeping(fields)

    def run(self, batches: Iterator[pa.RecordBatch], ledger: Ledger) -> Iterator[pa.RecordBatch]:
        if not self.settings.all_cores:
            yield from self._convert(batches, ledger, ledger.input_name)
            return
        size = self.settings.batch_size or 1
        size *= max(1, BLOCK_ROWS // size)
        pieces = in_pieces(in_multiples(batches, size), size)
        compact = (pa.concat_batches([rows]) for rows in pieces)  # a slice takes its buffer along
        blocks = ((ledger.input_name, number, rows) for number, rows in enumerate(compact))
        done = map(self._block, blocks) if self.context.threads == 1 else self._workers.map(blocks)
        for made, account in done:
            ledger.absorb(account)
            yield from made

    @cached_property
    def _workers(self) -> Workers[Block, Done]:
        copy = PythonStep(self.settings, self.context)
        copy.schema, copy.repeat, copy.triable = self.schema, self.repeat, self.triable
        # A library's sums may depend on its threads, and a lone worker would have one.
        os.environ.update({f"{name}_NUM_THREADS": "1" for name in ("OMP", "OPENBLAS", "MKL")})
        return Workers(self.context.threads, copy._block, "a `python` step with `all_cores`")

    def _block(self, block: Block) -> Done:
        """Convert a block. It starts afresh as an input does, so any process gives the same."""
        input_name, number, rows = block
        ledger = Ledger(input_name)
        return list(self._convert([rows], ledger, f"{input_name} {number}")), ledger

    def _convert(
        self, batches: Iterable[pa.RecordBatch], ledger: Ledger, seed: str
    ) -> Iterator[pa.RecordBatch]:
        self._caller.start(seed)
        fields = columns.user_fields(self.schema)
        for batch in self._pieces(batches, ROWS_AT_ONCE):
            results = self._call(batch, ledger.input_name, self._check)
            bookkeeping = _account(batch, results, self._caller, ledger)
            kept = [result for result in results if not result.drop]
            changed = {f.name: f for f in fields if not _is_untouched(f, batch, kept)}
            arrays = [
                self._changed(f, batch, kept) if f.name in changed else _given(f, batch, kept)
                for f in fields
            ]
            batch = pa.record_batch([*arrays, *bookkeeping.columns], schema=self.schema)
            for field in filter(columns.holds_images, changed.values()):
                batch = reject_broken(batch, field.name, ledger)
            yield batch
        self._record()

    @cached_property
    def _caller(self) -> Caller:
        seed = f"{self.context.seed}/{self.repeat}" if self.repeat else str(self.context.seed)
        return Caller(self.settings, seed)

    def _record(self) -> None:
        if self.context.loaded:
            code = self._caller.code
            self.context.loaded.add(code.files, self._caller.loaded_at_start, code.libraries())

    def _pieces(self, batches: Iterable[pa.RecordBatch], rows: int) -> Iterator[pa.RecordBatch]:
        """Regroup rows into multiples of `batch_size`, so no call depends on a buffer's end."""
        size = self.settings.batch_size or 1
        return in_pieces(in_multiples(batches, size), max(1, rows // size) * size)

    def _first_results(self, sample: Iterator[tuple[str, pa.RecordBatch]]) -> list[CallResult]:
        """Try the function on the dataset's first samples, to infer its types."""
        results: list[CallResult] = []
        calls = size = 0
        for input_name, pairs in groupby(sample, itemgetter(0)):
            self._caller.start(input_name)
            for batch in self._pieces((batch for _, batch in pairs), ENOUGH_RESULTS // 4):
                kept = [result for result in self._call(batch, input_name) if not result.drop]
                results += kept
                calls, size = calls + len(batch), size + batch.nbytes * len(kept) // len(batch)
                if len(results) >= ENOUGH_RESULTS or calls >= ENOUGH_CALLS or size >= ENOUGH_BYTES:
                    return results
        if not calls:
            self._caller.start("")  # a missing function is an error even with no sample
        return results

    def _call(
        self, batch: pa.RecordBatch, input_name: str, check: Check | None = None
    ) -> list[CallResult]:
        fields = [*columns.user_fields(batch.schema), batch.schema.field(KEY)]
        names = [field.name for field in fields]
        values = [python_values.to_python(field, batch[field.name]) for field in fields]
        samples = [dict(zip(names, cells, strict=True)) for cells in zip(*values, strict=True)]
        places = zip(batch[POSITION].to_pylist(), values[-1], strict=True)
        return self._caller.call(
            samples, [SampleOrigin(input_name, *place) for place in places], check
        )

    @cached_property
    def _fields(self) -> dict[str, pa.Field]:
        return {field.name: field for field in columns.user_fields(self.schema)}

    @cached_property
    def _inherited(self) -> set[str]:
        """The columns that are taken to stay as they are, since the function was not tried."""
        return set() if self.triable else self._fields.keys() - self.settings.types.keys()

    @cached_property
    def _inherited_formats(self) -> dict[str, str]:
        """The format of each inherited column that holds images of one format."""
        formats = {name: Notes.of(self._fields[name]).image for name in sorted(self._inherited)}
        return {name: extension for name, extension in formats.items() if extension}

    def _check(self, result: CallResult) -> None:
        """Refuse a result that does not have the step's columns."""
        returned, place = result.returned, result.place
        rule = "With `types`" if self.settings.types else "After a step with `types`"
        if new := [name for name in returned if name not in self._fields]:
            if self.triable:
                raise self._caller.error(
                    place,
                    f"returned a column '{new[0]}', which the dataset's first samples lack. "
                    f"{DECLARE}.",
                )
            raise self._caller.error(
                place,
                f"returned columns that are not declared: {', '.join(map(repr, new))}. {rule}, "
                f"the function is not tried beforehand. {DECLARE}.",
            )
        if missing := self._inherited - returned.keys():
            raise self._caller.error(
                place,
                f"returned no column '{min(missing)}'. {rule}, a step keeps every column: return "
                "`sample | {...}`, and follow it with the step `select`.",
            )
        for name, extension in self._inherited_formats.items():
            image = returned[name]
            if image is result.given[name] or not isinstance(image, bytes):
                continue
            if sniff(image) not in (None, extension):
                raise self._caller.error(
                    place,
                    f"returned a {sniff(image)} for '{name}', which holds {extension} images. "
                    "Declare it as `image` under the step's `types`.",
                )

    def _changed(
        self, field: pa.Field, batch: pa.RecordBatch, results: list[CallResult]
    ) -> pa.Array:
        """Make a column of the results. A JSON value that was left alone keeps its text."""
        if not (Notes.of(field).free_json and _comes_in(field, batch)):
            return self._column(field, results)
        given = _given(field, batch, results)
        # To `==`, 1 is 1.0 and True.
        edited = [
            repr(value) != repr(result.returned.get(field.name))
            for value, result in zip(json_values(given), results, strict=True)
        ]
        made = self._column(field, list(compress(results, edited)))
        return pc.replace_with_mask(given, pa.array(edited, pa.bool_()), made)

    def _column(self, field: pa.Field, results: list[CallResult]) -> pa.Array:
        values = [result.returned.get(field.name) for result in results]
        try:
            return python_values.to_arrow(field, values)
        except python_values.Misfit:
            row = python_values.first_misfit(field, values)
        value, place = values[row], results[row].place
        problem = f"returned {_shown(value)} for '{field.name}'"
        if np.ma.is_masked(value):
            raise self._caller.error(place, f"{problem}, with masked values. {FILL}")
        if python_values.has_surrogate(value):
            raise self._caller.error(place, f"{problem}, with half of a character. {REPLACE}")
        item = value[0] if isinstance(value, list) and value else value
        if hint := HINTS.get(type(item).__module__.partition(".")[0]):
            raise self._caller.error(place, f"{problem}. {hint}")
        origin = "the dataset's first samples" if self.triable else "its input"
        origin = "`types`" if field.name in self.settings.types else origin
        raise self._caller.error(
            place,
            f"{problem}, which is {columns.describe(field)} by {origin}. Return one type for all "
            "samples (numbers, text, bytes, times, arrays, lists or dicts), or set it under the "
            "step's `types`"
            + (", with -1 for an axis that varies." if isinstance(value, np.ndarray) else "."),
        )


def _account(
    batch: pa.RecordBatch, results: list[CallResult], caller: Caller, ledger: Ledger
) -> pa.RecordBatch:
    """Count each result as read, record the drops, and return the others' keys and positions."""
    ledger.read += len(results) - len(batch)
    made = batch.select([KEY, POSITION])
    if any(result.piece is not None for result in results):
        made = made.take([result.row for result in results])
        pieces = member_keys(made[KEY], "piece", [result.piece for result in results])
        made = made.set_column(0, KEY, pc.coalesce(pieces, made[KEY]))
    drops = {
        number: Dropped(
            "rejected" if result.drop.rejected else "filtered", caller.reason(result.drop)
        )
        for number, result in enumerate(results)
        if result.drop
    }
    return drop_each(made, drops, ledger)


def _comes_in(field: pa.Field, batch: pa.RecordBatch) -> bool:
    index = batch.schema.get_field_index(field.name)
    return index >= 0 and batch.schema.field(index).equals(field, check_metadata=True)


def _is_untouched(field: pa.Field, batch: pa.RecordBatch, results: list[CallResult]) -> bool:
    """Tell whether a column can be passed on as it is. Results hold copies of lists and dicts."""
    return _comes_in(field, batch) and all(
        result.returned.get(field.name) is result.given[field.name] for result in results
    )


def _given(field: pa.Field, batch: pa.RecordBatch, results: list[CallResult]) -> pa.Array:
    """Return the cell that each result was made from."""
    column, rows = batch[field.name], [result.row for result in results]
    return column if rows == list(range(len(batch))) else column.take(pa.array(rows, pa.int64()))


def _declared(name: str, declared: str | list[str] | Tensor) -> pa.Field:
    if isinstance(declared, Tensor):
        return columns.tensor_field(name, pa.type_for_alias(declared.dtype), declared.shape)
    if isinstance(declared, list):
        item = named_field(name, declared[0])
        if Notes.of(item).free_json:  # a list of JSON values is one
            return item
        return Notes(images=columns.is_image(item)).field(name, pa.list_(item.type))
    return named_field(name, declared)


def _shown(value: object) -> str:
    if isinstance(value, np.ndarray):
        return f"an array of {value.dtype}{list(value.shape)}"
    return f"the {type(value).__name__} {reprlib.repr(value)}"
