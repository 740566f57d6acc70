"""Settings of `publish`."""

import os
import re
from typing import Annotated

from pydantic import AfterValidator

from shardwright.config.base import Count, Name, Settings
from shardwright.util.remote_calls import is_url


def _usable(place: str) -> str:
    if is_url(place) and re.search(r"://[^/]*:.*@|\?", place):
        raise ValueError(
            "holds a password or a token, which would end up in logs. Give it in the environment "
            "instead, as in AWS_SECRET_ACCESS_KEY or FSSPEC_SFTP_PASSWORD."
        )
    if ":/" in place and not is_url(place):
        raise ValueError("is neither a folder nor a plain URL. Write it like `s3://bucket/data`.")
    return place


class Publish(Settings):
    """Keeps each version of the dataset, unchanging, at `<to>/<name>/<version>/`."""

    to: Annotated[Name, AfterValidator(_usable)]
    """A folder, or an fsspec URL such as `s3://bucket/datasets`."""
    keep: Count | None = None
    """How many of the newest versions stay. By default all."""

    def place_of(self, name: str) -> str:
        return f"{os.path.expanduser(self.to).removeprefix('file://').rstrip('/')}/{name}"
