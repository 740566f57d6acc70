"""Settings of the step `python`."""

import glob
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, Field, model_validator

from shardwright.config.base import Count, Local, Names, mistake
from shardwright.config.step import NewName, StepSettings, Tensor, TypeName


def _file_and_function(text: str) -> str:
    if not re.fullmatch(r".+\.py:[^\W\d]\w*", text):
        raise ValueError(f"'{text}' should be a file and a function, like my_steps.py:clean.")
    return text


ListOf = Annotated[list[TypeName], Field(min_length=1, max_length=1)]


class Python(StepSettings):
    """Calls your own function on each sample, a dict. It returns the dict, changed or not, or a
    list of dicts, or `shardwright.Drop("reason")`."""

    code = "shardwright.steps.python.step:PythonStep"
    version = 4
    seeded = True
    runs_user_code = True
    tries_samples = True
    mb_per_second = 1

    function: Annotated[str, AfterValidator(_file_and_function), Local(os.path.basename)]
    """A file and a function or class in it: `my_steps.py:clean`. A class is constructed once a
    job, and then called. Editing the file or a module that it loads, or upgrading a library,
    converts every input again."""
    arguments: dict[str, Any] = Field(default={})
    """Keyword arguments for the function, or for constructing the class."""
    batch_size: Count | None = None
    """Call it with a list of so many samples of one input. It returns a list as long."""
    all_cores: bool = False
    """Divide each input among processes, in blocks of 256 samples. Each block starts afresh, as
    an input otherwise does."""
    gpu: bool = False
    """Its jobs each get a GPU of their own and several cores, if there is a GPU. It does not go
    with `all_cores`."""
    types: dict[NewName, TypeName | ListOf | Tensor] = Field(default={})
    """The types of all columns that the function adds or changes in type: a type of the step
    `cast`, `json`, `[string]` or `[image]` for a list, or `{dtype: ..., shape: ...}`. The step then
    keeps every column, and calls the function once a sample. Without them, the types are learnt
    by trying the function on the first samples."""
    depends_on: Annotated[Names, Local()] = Field(default=[])
    """Other files that the function reads, as paths, folders or globs, so that a change among
    them converts every input again."""

    @model_validator(mode="after")
    def _one_process_a_gpu(self) -> "Python":
        if self.gpu and self.all_cores:
            raise mistake("all_cores", "would load the model many times on one GPU. Remove it.")
        return self

    @property
    def wants_gpu(self) -> bool:  # type: ignore[override]
        return self.gpu

    @property
    def declares_types(self) -> bool:  # type: ignore[override]
        return bool(self.types)

    @property
    def parallel(self) -> bool:  # type: ignore[override]
        return self.all_cores

    @property
    def file(self) -> Path:
        return Path(self.function.rpartition(":")[0]).expanduser()

    @property
    def function_name(self) -> str:
        return self.function.rpartition(":")[2]

    def sidecars(self, input_folders: Iterable[str]) -> list[str]:
        return [str(self.file), *(file for entry in self.depends_on for file in files_of(entry))]


def files_of(entry: str) -> list[str]:
    """List the files that an entry of `depends_on` names. A folder's hidden files do not count."""
    entry = os.path.expanduser(entry)
    found = [entry] if os.path.exists(entry) else glob.glob(entry, recursive=True)
    for folder in list(filter(os.path.isdir, found)):
        found += glob.glob(f"{glob.escape(folder.rstrip('/'))}/**", recursive=True)
    return sorted({path for path in found if os.path.isfile(path) and "__pycache__/" not in path})
