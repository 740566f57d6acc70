"""Calls to a remote store: waiting when it asks for that, and saying why one failed."""

import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from shardwright.util.errors import BuildError, explain
from shardwright.util.locations import say

T = TypeVar("T")

MOST_WAITS, LONGEST_WAIT = 10, 600
HINTS = {
    "s3": "Check the URL, and set AWS_PROFILE or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY "
    "(FSSPEC_S3_ANON=true for a public bucket, AWS_ENDPOINT_URL for a store other than Amazon's).",
    "hf": "Check the URL, and for a private or gated dataset set HF_TOKEN.",
}


def is_url(place: str) -> bool:
    return bool(re.match(r"[A-Za-z][A-Za-z0-9+]+://", place))


def with_retries(request: Callable[..., T], *arguments: Any) -> T:
    """Wait for as long as a server asks that has had too many requests."""
    for attempt in range(MOST_WAITS):
        try:
            return request(*arguments)
        except Exception as error:  # each store has its own
            status, headers = refusal(error)
            if status != 429:
                raise
        asked = f"t={headers.get('Retry-After')} {headers.get('RateLimit')}"
        seconds = int(found[1]) if (found := re.search(r"\bt=(\d+)", asked)) else 2**attempt
        seconds = min(max(seconds, 1), LONGEST_WAIT)
        say(f"The server has had too many requests. Waiting for {seconds} s.")
        time.sleep(seconds)
    return request(*arguments)


def refusal(error: BaseException | None) -> tuple[int | None, Any]:
    """The status and headers of the HTTP answer that lies behind the error."""
    while error:
        answer = getattr(error, "response", error)
        status = getattr(answer, "status_code", None) or getattr(answer, "status", None)
        if isinstance(status, int):
            return status, getattr(answer, "headers", None) or {}
        error = error.__cause__
    return None, {}


@contextmanager
def explained(verb: str, url: str) -> Iterator[None]:
    try:
        yield
    except BuildError:
        raise
    except ImportError as error:  # fsspec puts its own in front of the one that names the package
        raise BuildError(f"{url}: {explain(error.__cause__ or error) or error}") from None
    except Exception as error:  # each store has its own
        if (status := refusal(error)[0]) and status != 404:
            hint = HINTS.get(url.partition("://")[0], "Check the URL, and that it needs no login.")
            hint = "Try again later." if status == 429 or status >= 500 else hint
            raise BuildError(f"Cannot {verb} {url}: the server answers {status}. {hint}") from None
        if isinstance(error, OSError) and error.errno and not isinstance(error, FileNotFoundError):
            raise BuildError(f"Cannot {verb} {url}: {explain(error)}") from None
        # fsspec calls a web server that it cannot reach a file that is not found.
        first = (error.__cause__ or error) if url.startswith("http") else error
        missing = status or isinstance(first, FileNotFoundError)
        cause = "it was not found" if missing else str(first) or type(first).__name__
        hint = HINTS.get(url.partition("://")[0], "Check the URL and your credentials.")
        raise BuildError(f"Cannot {verb} {url}: {cause.rstrip('.')}. {hint}") from None
