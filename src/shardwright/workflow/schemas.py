"""The dataset's schemas, which `scan` works out and all later stages load."""

from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from shardwright.core.output import Output, open_output
from shardwright.core.samples import columns
from shardwright.storage.build import Build
from shardwright.storage.stage_files import SCHEMAS


@dataclass(frozen=True)
class Schemas:
    """The types at each point of the pipeline. They are the same for all inputs."""

    source: pa.Schema
    stream: list[pa.Schema]
    """Before the first step, then after each."""

    @property
    def final(self) -> pa.Schema:
        return self.stream[-1]

    def to_json(self) -> list[str]:
        return [columns.schema_to_text(schema) for schema in (self.source, *self.stream)]

    @classmethod
    def from_json(cls, texts: list[str]) -> "Schemas":
        source, *stream = map(columns.schema_from_text, texts)
        return cls(source, stream)


def output_of(build: Build) -> Output[Any]:
    """Open the build's output, for the columns that its last step leaves."""
    return open_output(build.dataset, Schemas.from_json(build.load(SCHEMAS)).final)
