"""Reads lines that a template such as `{id} {text}` cuts into cells."""

import re
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shardwright.config.text import DelimitedSettings
from shardwright.core.samples.columns import as_mask
from shardwright.core.text_stream import TextStream
from shardwright.formats.csv.cells import Dialect
from shardwright.formats.csv.file import DelimitedFile
from shardwright.formats.csv.header import CsvLayout
from shardwright.formats.text.file import Rows, TextFile
from shardwright.util.globs import FIELD
from shardwright.util.text import is_utf8

SPACE = "[ \t]+"


def open_delimited(
    path: str, name: str, settings: DelimitedSettings, key: str | None, threads: int = 1
) -> DelimitedFile:
    file_class = TemplateFile if settings.line else DelimitedFile
    return file_class(path, name, settings, key, threads)


def _line_pattern(template: str) -> str:
    """Translate a template for RE2, which takes linear time. Each column is a group."""
    texts = FIELD.split(template)[::2]
    *before, after = (re.sub(r"(\\[ \t])+", SPACE, re.escape(text)) for text in texts)
    if len(before) > 1 and before[-1] == SPACE and not after:
        before[-1] = rf"(?:{SPACE}|\r*$)"  # the last cell may be empty
    columns = "".join(f"{text}(?P<c{place}>.*?)" for place, text in enumerate(before))
    return rf"(?s)^[ \t]*{columns}{after}\r*$"


class TemplateFile(DelimitedFile):
    """Cuts each line by the setting `line`. Cells get their types as in any delimited file."""

    def __init__(
        self, path: str, name: str, settings: DelimitedSettings, key: str | None, threads: int = 1
    ) -> None:
        TextFile.__init__(
            self, TextStream(path, settings.encoding, settings.line_end), settings, key, threads
        )
        self.settings, self.names = settings, FIELD.findall(settings.line or "")
        self.layout = CsvLayout(Dialect(" "), self.names)
        self.kinds = {name: [] for name in self.names}
        self._pattern = _line_pattern(settings.line or "")

    def read_text(self, names: Sequence[str]) -> Iterator[Rows]:
        position, line = 0, self.settings.skip_rows or 0
        for block in self.stream.after(line):
            lines = block.split(b"\n")[:-1]
            filled = [(number, text) for number, text in enumerate(lines, line + 1) if text.strip()]
            texts = pa.array([text if is_utf8(text) else None for _, text in filled], pa.string())
            cells = pc.extract_regex(texts, self._pattern)
            fits, bad = as_mask(cells.is_valid()), {}
            for row in np.flatnonzero(~fits).tolist():
                number, text = filled[row]
                kind = "unlike `line`" if is_utf8(text) else "not UTF-8"
                bad[position + row] = (
                    f"{kind}: line {number:,}: {text[:60].decode(errors='replace')!r}"
                )
            columns = dict(zip(self.names, cells.filter(fits).flatten(), strict=True))
            yield Rows(
                [self._nulled(columns[name]) for name in names],
                position + np.flatnonzero(fits),
                bad,
            )
            position, line = position + len(filled), line + len(lines)
