"""Watches the files that `source.load` could name. Which it does name, only a job can tell."""

import glob
import os
from collections.abc import Sequence
from pathlib import Path

from shardwright.config.source import SourceSettings
from shardwright.storage.inputs.globs import local_files
from shardwright.util.errors import BuildError
from shardwright.util.files import digest, input_stamp
from shardwright.util.templates import Template, archive_in


def loadable(source: SourceSettings, own_folders: Sequence[Path]) -> str | None:
    """A digest of the templates, and of the stamps of all files in their reach."""
    found = []
    for column, by_split in source.templates.items():
        for split, text in by_split.items():
            template = Template(text)
            if archive := archive_in(template.folder):
                found.append(digest(column, split, text, input_stamp(archive[0])))
                continue
            if not os.path.isdir(template.folder or "."):
                raise BuildError(
                    f"source.load.{column}: there is no folder {os.path.abspath(template.folder)}. "
                    "Relative paths start at the working directory."
                )
            ending = glob.escape(text[-len(template.extension) :] if template.extension else "")
            _, files = local_files(f"{template.folder}**/*{ending}", False, own_folders)
            found.append(digest(column, split, text, sorted(files)))
    return digest(found) if found else None
