"""Settings of the source `datasets`."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, model_validator

from shardwright.config.base import Name, mistake
from shardwright.config.source import FileSource
from shardwright.config.text import TextSettings
from shardwright.util.errors import suggest

BUILDERS = ("arrow", "conll", "csv", "fasta", "fastq", "json", "parquet", "text")

REFUSED_BUILDERS = {
    "pandas": "unpickles its input, which can run any code. If you trust the files, save them "
    "with `DataFrame.to_parquet` and use `format: parquet`.",
    "webdataset": "decodes members, some by unpickling. Use `format: tar`.",
    "imagefolder": "reads folders, not files. Use `format: folder`.",
}

JSON_OPTIONS = ("field", "encoding")

LOSSY_OPTIONS = ("on_bad_lines", "error_bad_lines", "on_bad_files", "filters")


def _known_builder(name: str) -> str:
    if name in REFUSED_BUILDERS:
        raise ValueError(f"'{name}' {REFUSED_BUILDERS[name]}")
    if name not in BUILDERS:
        raise ValueError(f"'{name}' is not a supported builder. {suggest(name, BUILDERS)}")
    return name


class Datasets(TextSettings, FileSource):
    """Files that a built-in loader of Hugging Face `datasets` reads. With `csv`, only empty cells
    are null. Except with `json`, one bad row makes the whole file bad."""

    code = "shardwright.formats.datasets.read:open_source"
    version = 2
    fork_safe = False
    libraries = ("datasets", "pandas", "pyarrow")
    infers_by_reading = True
    mb_per_second = 5
    format: Literal["datasets"]
    builder: Annotated[str, AfterValidator(_known_builder)]
    """The loader: `arrow`, `conll`, `csv`, `fasta`, `fastq`, `json`, `parquet` or `text`."""
    options: dict[Name, Any] = Field(default={})
    """The loader's keyword arguments, as for `load_dataset`: `{sep: ";"}`, `{field: data}`."""

    @model_validator(mode="after")
    def _usable_options(self) -> "Datasets":
        lossy = [name for name in LOSSY_OPTIONS if name in self.options]
        if lossy:
            raise mistake(
                f"options.{lossy[0]}",
                "would drop rows without an account. Use the step `filter`, `on_bad_file: skip`, "
                "or `format: csv`, which lists each bad line.",
            )
        if self.text_columns and self.builder not in ("csv", "json"):
            raise mistake("text_columns", "is for the builders csv and json. Use the step `cast`.")
        if self.encoding and self.builder not in ("conll", "csv", "json", "text"):
            raise mistake("encoding", f"the builder {self.builder} has none. Remove it.")
        if "features" in self.options:
            raise mistake("options.features", "types are inferred. Change them with a `cast` step.")
        for name in self.options:
            if self.builder == "json" and name not in JSON_OPTIONS:
                raise mistake(f"options.{name}", f"unknown for json. {suggest(name, JSON_OPTIONS)}")
        try:
            "".encode(self.options.get("encoding", "utf-8"))
        except (LookupError, TypeError):
            raise mistake("options.encoding", "is not an encoding, like utf-8 or cp1252.") from None
        return self
