"""The step `python`."""

import random
import reprlib
from collections.abc import Callable, Iterator
from copy import deepcopy
from functools import cached_property, partial
from itertools import groupby
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from shardwright import Drop
from shardwright.base.errors import BuildError
from shardwright.base.user_code import UserCode
from shardwright.config.steps.base import Tensor
from shardwright.config.steps.python import Python, files_of
from shardwright.records import columns
from shardwright.records.columns import KEY, POSITION, Wanted
from shardwright.records.images import reject_broken
from shardwright.records.ledger import Ledger
from shardwright.steps import python_values
from shardwright.steps.base import Step
from shardwright.steps.cast import named_field
from shardwright.steps.rowwise import Dropped, drop_each, in_pieces

ROWS_AT_ONCE = 1024
# Types are settled on the first samples: until there are so many results, calls or bytes.
ENOUGH_RESULTS, ENOUGH_CALLS, ENOUGH_BYTES = 256, 20_000, 256 << 20

Sample = dict[str, Any]
Function = Callable[[Sample], Any]


class Place(NamedTuple):
    input_name: str
    position: int
    key: str

    def __str__(self) -> str:
        return f"input {self.input_name}, position {self.position} (key {self.key})"


class Result(NamedTuple):
    place: Place
    given: Sample
    returned: Sample


class PythonStep(Step[Python]):
    def needs(self, wanted: Wanted) -> Wanted:
        return None

    def settle(self, schema: pa.Schema, sample: Iterator[tuple[str, pa.RecordBatch]]) -> pa.Schema:
        for path in self.settings.depends_on:
            if not files_of(path):
                raise BuildError(f"there is no file {path}, which `depends_on` lists.")
        results = self._first_results(sample)
        self._record()
        before = {field.name: field for field in columns.user_fields(schema)}
        names = (
            [name for result in results for name in result.returned] if results else list(before)
        )
        fields = []
        for name in dict.fromkeys([*names, *self.settings.types]):
            if name in self.settings.types:
                fields.append(_declared(name, self.settings.types[name]))
            else:
                values = [result.returned.get(name) for result in results]
                fields.append(python_values.guess_field(name, values, before.get(name)))
            self._column(fields[-1], results)
        return columns.with_bookkeeping(fields)

    def run(self, batches: Iterator[pa.RecordBatch], ledger: Ledger) -> Iterator[pa.RecordBatch]:
        function = self._start(ledger.input_name)
        fields = columns.user_fields(self.schema)
        names = {field.name for field in fields}
        for batch in in_pieces(batches, ROWS_AT_ONCE):
            with self._code.running():
                results, drops = self._call(function, batch, ledger.input_name)
            batch = drop_each(batch, drops, ledger)
            for place, _, returned in results:
                if not returned.keys() <= names:
                    raise self._error(
                        place,
                        f"returned a column '{min(returned.keys() - names)}', which the dataset's "
                        "first samples lack. Give its type under the step's `types`.",
                    )
            changed = [field for field in fields if not _is_untouched(field, batch, results)]
            arrays = [self._column(f, results) if f in changed else batch[f.name] for f in fields]
            batch = pa.record_batch([*arrays, batch[KEY], batch[POSITION]], schema=self.schema)
            for field in filter(columns.is_image, changed):
                batch = reject_broken(batch, field.name, ledger)
            yield batch
        self._record()

    @cached_property
    def _code(self) -> UserCode:
        return UserCode(self.settings.file)

    def _record(self) -> None:
        if self.context.loaded:
            self.context.loaded.add(self._code.files, self._code.libraries())

    def _start(self, input_name: str) -> Function:
        """No state passes from one input to the next: which ones share a job is chance."""
        random.seed(f"{self.context.seed} {input_name}")
        np.random.seed(random.getrandbits(32))
        function = self._code.load(self.settings.function_name)
        return partial(function, **deepcopy(self.settings.arguments))

    def _first_results(self, sample: Iterator[tuple[str, pa.RecordBatch]]) -> list[Result]:
        results: list[Result] = []
        calls = size = 0
        for input_name, pairs in groupby(sample, itemgetter(0)):
            function = self._start(input_name)
            for batch in in_pieces((batch for _, batch in pairs), ENOUGH_RESULTS // 4):
                with self._code.running():
                    kept, _ = self._call(function, batch, input_name)
                results += kept
                calls, size = calls + len(batch), size + batch.nbytes * len(kept) // len(batch)
                if len(results) >= ENOUGH_RESULTS or calls >= ENOUGH_CALLS or size >= ENOUGH_BYTES:
                    return results
        if not calls:
            self._start("")  # a missing function is an error even with no sample to call it on
        return results

    def _call(
        self, function: Function, batch: pa.RecordBatch, input_name: str
    ) -> tuple[list[Result], dict[int, Dropped]]:
        """What the function made of the rows that it kept, and why it dropped the others."""
        fields = [*columns.user_fields(batch.schema), batch.schema.field(KEY)]
        names = [field.name for field in fields]
        values = [python_values.to_python(field, batch[field.name]) for field in fields]
        results, positions = [], batch[POSITION].to_pylist()
        drops: dict[int, Dropped] = {}
        for row, cells in enumerate(zip(*values, strict=True)):
            place = Place(input_name, positions[row], cells[-1])
            given = dict(zip(names, cells, strict=True))
            try:
                result = function(given.copy())
            except Drop as drop:
                result = drop
            except (Exception, SystemExit) as error:
                failure = self._code.describe(error)
                raise self._error(place, f"raised {failure}") from None
            if isinstance(result, Drop):
                drops[row] = Dropped("rejected" if result.rejected else "filtered", result.reason)
            else:
                results.append(Result(place, given, self._checked(result, place)))
        return results, drops

    def _checked(self, result: object, place: Place) -> Sample:
        if not isinstance(result, dict):
            raise self._error(
                place,
                f"returned {reprlib.repr(result)}. Return the sample, or to leave it out, "
                'shardwright.Drop("the reason").',
            )
        sample = dict(result)  # the function may fill the same dict again
        if sample.pop(KEY, place.key) != place.key:
            raise self._error(place, f"changed `{KEY}`. Choose keys with `source.key_column`.")
        for name in sample:
            if not isinstance(name, str) or not name or name.startswith("__"):
                raise self._error(
                    place, f"returned a column {name!r}. Names are text, not starting with '__'."
                )
        return sample

    def _column(self, field: pa.Field, results: list[Result]) -> pa.Array:
        values = [result.returned.get(field.name) for result in results]
        try:
            return python_values.to_arrow(field, values)
        except python_values.Misfit:
            row = python_values.first_misfit(field, values)
        if type(values[row]).__module__.startswith("PIL."):
            raise self._error(
                results[row].place,
                f"returned a Pillow image for '{field.name}'. Return its encoded bytes: "
                "`image.save(file := io.BytesIO(), 'PNG')`, then `file.getvalue()`.",
            )
        origin = "`types`" if field.name in self.settings.types else "the dataset's first samples"
        raise self._error(
            results[row].place,
            f"returned {_shown(values[row])} for '{field.name}', which is "
            f"{columns.describe(field)} by {origin}. Return one type for all samples (numbers, "
            "text, bytes, times, arrays, lists or dicts), or set it under the step's `types`.",
        )

    def _error(self, place: Place, problem: str) -> BuildError:
        return BuildError(f"For {place}, {self.settings.function} {problem}")


def _is_untouched(field: pa.Field, batch: pa.RecordBatch, results: list[Result]) -> bool:
    """Such a column is passed on as it is. Lists and arrays may have been changed in place."""
    name = field.name
    return (
        name in batch.schema.names
        and batch.schema.field(name).equals(field, check_metadata=True)
        and not pa.types.is_nested(field.type)
        and all(result.returned.get(name) is result.given[name] for result in results)
    )


def _declared(name: str, declared: str | list[str] | Tensor) -> pa.Field:
    if isinstance(declared, Tensor):
        return columns.tensor_field(name, pa.type_for_alias(declared.dtype), declared.shape)
    if isinstance(declared, list):
        return pa.field(name, pa.list_(named_field(name, declared[0]).type))
    return named_field(name, declared)


def _shown(value: object) -> str:
    if isinstance(value, np.ndarray):
        return f"an array of {value.dtype}{list(value.shape)}"
    return f"the {type(value).__name__} {reprlib.repr(value)}"
