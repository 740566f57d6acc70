"""One split of a published dataset, ready to be searched."""

import re
from pathlib import Path
from typing import Any

import lance
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from shardwright.config.output import TEXT_VECTOR, VECTOR
from shardwright.core.samples.columns import KEY
from shardwright.core.samples.values import to_rows
from shardwright.storage.result.manifest import main_split, read_manifest
from shardwright.util.errors import BuildError, suggest

SCORE = "score"
EFFORT = 0.75
"""Above Lance's 0.5, as a text lies far from every image, and so between the partitions."""

Hit = dict[str, Any]


class Searchable:
    def __init__(self, folder: Path, split: str | None) -> None:
        self.manifest = read_manifest(folder)
        if "embed" not in self.manifest["config"]:
            raise BuildError(
                f"{folder} has no vectors. Build it with `embed: {{}}` and "
                "`output: {format: lance}` to search it."
            )
        splits = self.manifest["splits"]
        split = main_split(self.manifest) if split is None else split
        if split not in splits:
            raise BuildError(f"{folder} has no split '{split}'. {suggest(split, splits)}")
        path = folder / f"{split}.lance"
        try:
            self._table = lance.dataset(path.absolute())
        except (ValueError, OSError) as error:
            raise BuildError(
                f"{path} cannot be opened ({_plain(error)}). Building again repairs it."
            ) from None

    @property
    def vector_size(self) -> int:
        return self._table.schema.field(VECTOR).type.list_size

    @property
    def image_column(self) -> str | None:
        """The column that was embedded, or None if the vectors are of text alone."""
        name = self.manifest["config"]["embed"].get("image")
        return name if name in self._table.schema.names else None

    @property
    def caption_column(self) -> str | None:
        """The text that best says what a row shows."""
        texts = [f.name for f in self._table.schema if f.type == pa.string()]
        texts = [name for name in texts if name not in (KEY, SCORE)]
        likely = (self.manifest["config"]["embed"].get("text"), "prompt", "caption", "text", "txt")
        return next((name for name in (*likely, *texts) if name in texts), None)

    def check_filter(self, where: str) -> None:
        """Refuse all but one whole condition. It is quick, so it comes before the model loads."""
        if problem := self._problem_with(where):
            raise _bad_filter(problem)
        # Lance ignores what follows an expression, unless something is still open. A text may
        # close one of these itself, as `a) OR (b` does, but not both.
        enclosed = (f"({where})", f"CAST({where} AS boolean)")
        if any(map(self._problem_with, enclosed)):
            raise _bad_filter(f"{where!r} is not one whole condition. Join several by AND or OR")

    def _problem_with(self, where: str) -> str | None:
        try:
            self._table.scanner(columns=[KEY], filter=where).explain_plan()
        except (ValueError, OSError) as error:
            return _plain(error)
        return None

    def nearest(
        self,
        vector: NDArray[np.float32],
        count: int,
        where: str | None = None,
        exact: bool = False,
        images: bool = False,
    ) -> list[Hit]:
        """The nearest rows, best first: key, cosine, and all columns but vectors and bytes."""
        size = self.vector_size
        if len(vector) != size:
            raise BuildError(
                f"The model gives vectors of {len(vector)} numbers, and the table holds {size}. "
                f"Give '{self.manifest['config']['embed']['model']}' as --model."
            )
        shown = [
            field.name
            for field in self._table.schema
            if field.name not in (VECTOR, TEXT_VECTOR)
            and (field.type != pa.binary() or (images and field.name == self.image_column))
        ]
        query = {
            "column": VECTOR,
            "q": vector,
            "k": max(1, min(count, self._table.count_rows())),
            "metric": "cosine",
            "use_index": not exact,
            "search_effort": EFFORT,
        }
        try:
            found = self._table.to_table(
                columns=[*shown, "_distance"], nearest=query, filter=where, prefilter=True
            )
        except (ValueError, OSError) as error:
            if where is None:
                raise
            raise _bad_filter(_plain(error)) from None
        return [_hit(row) for row in to_rows(found)]


def _hit(row: dict[str, Any]) -> Hit:
    hit = {KEY: row.pop(KEY), SCORE: 1 - row.pop("_distance")}
    if SCORE in row:  # the data's own column gives way, and keeps its value
        name = SCORE
        while name in row:
            name += "_"
        row[name] = row.pop(SCORE)
    return hit | row


def _bad_filter(problem: str) -> BuildError:
    return BuildError(
        f"--where: {problem}. Write an SQL condition on the table's columns, such as "
        "\"width >= 512 AND sampler = 'ddim'\"."
    )


def _plain(error: Exception) -> str:
    """Lance's message without the places in its source."""
    text = re.sub(r",? (location: )?/\S+\.rs:\d+:\d+", "", str(error))
    return text.removeprefix("Invalid user input: ").rstrip(". ")
