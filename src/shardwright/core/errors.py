"""Says which setting an error is about."""

from collections.abc import Iterator
from contextlib import contextmanager

import pyarrow as pa

from shardwright.util.errors import BadFile, BuildError


@contextmanager
def about(setting: str) -> Iterator[None]:
    """Name the setting in any error that the block raises about it."""
    try:
        yield
    except BadFile:
        raise
    except BuildError as error:
        raise error.prefixed(f"{setting}: ") from None
    except (pa.ArrowNotImplementedError, pa.ArrowTypeError) as error:
        raise BuildError(
            f"{setting}: {error}. Convert the column with a `python` step first."
        ) from None
