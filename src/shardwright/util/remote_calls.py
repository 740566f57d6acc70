"""Calls to a remote store: retrying them, and saying why one failed."""

import errno
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, TypeVar

from shardwright.util.errors import BuildError, explain, public_url
from shardwright.util.locations import say

if TYPE_CHECKING:
    from tenacity import RetryCallState

T = TypeVar("T")

MOST_WAITS, LONGEST_WAIT = 10, 600
"""For a server that answers 429. The second is in seconds."""
PERMANENT = (FileNotFoundError, PermissionError, NotImplementedError, ImportError, BuildError)
REFUSALS = (401, 403, 404)
HINTS = {
    "s3": "Check the URL, and set AWS_PROFILE or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY "
    "(FSSPEC_S3_ANON=true for a public bucket, AWS_ENDPOINT_URL for a store other than Amazon's).",
    "hf": "Check the URL, and for a private or gated dataset set HF_TOKEN.",
}
BROKE_OFF = re.compile(r"^ConnectionError|Closed|Disconnected|Incomplete|Payload|RemoteProtocol")
"""How the stores' libraries, which share no base class, name a transfer that was cut off."""


def is_url(address: str) -> bool:
    return bool(re.match(r"[A-Za-z][A-Za-z0-9+]+://", address))


def with_retries(
    request: Callable[..., T],
    *arguments: Any,
    pauses: Sequence[float] = (),
    needs_answer: bool = False,
) -> T:
    """Make a request, and again after each 429, waiting for as long as the server asks.

    After any other failure that may pass, it is made again once for each of `pauses`, in seconds.
    With `needs_answer`, only a server's own error (5xx) is such a failure.
    """
    from tenacity import Retrying, retry_if_exception

    backoff, pauses_left = [2**n for n in range(MOST_WAITS)], list(pauses)

    def can_retry(error: BaseException) -> bool:
        status = http_response(error)[0]
        if status == 429:
            return bool(backoff)
        if status and status >= 500:
            return bool(pauses_left)
        is_full = getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT)
        if needs_answer or is_full or status in REFUSALS:
            return False
        may_pass = isinstance(error, Exception) and not isinstance(error, PERMANENT)
        return may_pass and bool(pauses_left)

    def pause(state: "RetryCallState") -> float:
        assert state.outcome
        status, headers = http_response(state.outcome.exception())
        if status != 429:
            return pauses_left.pop(0)
        seconds = backoff.pop(0)
        if asked := re.search(
            r"\bt=(\d+)", f"t={headers.get('Retry-After')} {headers.get('RateLimit')}"
        ):
            seconds = min(max(int(asked[1]), 1), LONGEST_WAIT)
        say(f"The server has had too many requests. Waiting for {seconds} s.")
        return seconds

    return Retrying(retry=retry_if_exception(can_retry), wait=pause)(request, *arguments)


def http_response(error: BaseException | None) -> tuple[int | None, Mapping[str, str]]:
    """The status and headers of the HTTP response that caused the error."""
    while error:
        response = getattr(error, "response", error)
        status = getattr(response, "status_code", None) or getattr(response, "status", None)
        if isinstance(status, int):
            return status, getattr(response, "headers", None) or {}
        error = error.__cause__
    return None, {}


@contextmanager
def explained(verb: str, url: str) -> Iterator[None]:
    """Turn any failure of the block into "Cannot <verb> <url>", with its cause and a hint."""
    given, url = url, public_url(url)
    try:
        yield
    except BuildError:
        raise
    except ImportError as error:  # fsspec puts its own in front of the one that names the package
        raise BuildError(f"{url}: {explain(error.__cause__ or error) or error}") from None
    except Exception as error:  # each store has its own
        status, protocol = http_response(error)[0], url.partition("://")[0]
        if status and status != 404:
            if status == 429 or status >= 500:
                hint = "Try again later."
            else:
                hint = HINTS.get(protocol, "Check the URL, and that it needs no login.")
            raise BuildError(f"Cannot {verb} {url}: the server answers {status}. {hint}") from None
        if isinstance(error, OSError) and error.errno and not isinstance(error, FileNotFoundError):
            raise BuildError(f"Cannot {verb} {url}: {explain(error)}") from None
        # fsspec calls a web server that it cannot reach a file that is not found.
        first = (error.__cause__ or error) if url.startswith("http") else error
        missing = status or isinstance(first, FileNotFoundError)
        cause = "it was not found" if missing else str(first) or type(first).__name__
        if BROKE_OFF.search(type(error).__name__):
            hint = "The connection broke off. Run the same command again; finished work is kept."
        elif "storage class" in cause:
            hint = "It is archived. Restore it, as with `aws s3api restore-object`."
        else:
            hint = HINTS.get(protocol, "Check the URL and your credentials.")
        raise BuildError(
            f"Cannot {verb} {url}: {cause.replace(given, url).rstrip('.')}. {hint}"
        ) from None
