"""Errors meant for users. They are printed as they are, without a traceback."""

import difflib
import re
from collections.abc import Iterable

from shardwright.util.words import one_line

PASSWORD = re.compile(r"(://)[^\s/:]*:(?!\d+/)\S+@")
TOKEN_AS_USER = re.compile(r"(https?://)[^\s/]+@")
QUERY = re.compile(r"(://[^\s?]+\?)[^\s=/]+=\S*?(?=[.,:;)'\"]*(?:\s|$))")


def without_secrets(message: str) -> str:
    """Mask the login and the query of each URL in the message, as either may be a secret."""
    if "://" not in message:
        return message
    for login in (PASSWORD, TOKEN_AS_USER):
        message = login.sub(r"\1***@", message)
    return QUERY.sub(r"\1***", message)


def public_url(url: str) -> str:
    """Mask the login and the query of one URL, which unlike a message may hold spaces."""
    url = re.sub(r"://[^/:]*:(?!\d+/).*@", "://***@", url, count=1)
    if url.startswith(("http://", "https://")):
        url = re.sub(r"\?.*", "?***", re.sub(r"://[^/]*@", "://***@", url, count=1))
    return url


class BuildError(Exception):
    """An error that the user can put right. The message names the place and gives a hint.

    Each argument is one line. A line break within one is spelt out, so that a file's name or a
    value cannot forge a line.
    """

    def __init__(self, *lines: str) -> None:
        super().__init__(*(one_line(without_secrets(line)) for line in lines))

    def __str__(self) -> str:
        return "\n".join(self.args)

    def prefixed(self, prefix: str) -> "BuildError":
        """The same message, with `prefix` in front of its first line."""
        return BuildError(prefix + self.args[0], *self.args[1:])


class BadFile(BuildError):
    """An input that cannot be read at all, to which `on_bad_file` applies.

    The message gives the place within the file but not its path: callers add that. The
    manifest gets its first clause, so content is quoted only after ": ", " (" or ", as in ".
    """


class PluginError(BuildError):
    """A plugin that cannot be used. It stops only the datasets that need it."""

    @classmethod
    def of(cls, plugin: str, error: BaseException) -> "PluginError":
        cause = str(error).strip().partition("\n")[0]
        return cls(
            f"the plugin {plugin} cannot be loaded ({type(error).__name__}: {cause}). "
            "Mend or reinstall it."
        )


def suggest(word: object, options: Iterable[str]) -> str:
    """A sentence that names the option closest to `word`, or else lists them all."""
    by_lower_case = {option.lower(): option for option in options}
    close = difflib.get_close_matches(str(word).lower(), by_lower_case, n=1)
    if close:
        return f"Did you mean '{by_lower_case[close[0]]}'?"
    return f"Choose from: {', '.join(by_lower_case.values()) or '(nothing)'}."


EXTRA_BY_MODULE = {
    "av": "media",
    "datasets": "huggingface",
    "faiss": "dedup",
    "imagecodecs": "embed",
    "lance": "lance",
    "s3fs": "s3",
    "sacremoses": "text",
    "skimage": "demo",
    "soxr": "media",
    "tokenizers": "tokens",
    "torch": "embed",
    "transformers": "text",
    "huggingface_hub": "tokens",
    "webdataset": "readers",
}


def explain(error: BaseException) -> str | None:
    """The message for an error that users can act on, or None for a bug."""
    if isinstance(error, BuildError):
        return str(error)
    if isinstance(error, ModuleNotFoundError):
        module = (error.name or "").partition(".")[0]
        if extra := EXTRA_BY_MODULE.get(module):
            return (
                f"This needs the package '{module}', which is not installed. In Shardwright's "
                f"source folder, run: pip install '.[{extra}]'"
            )
    if isinstance(error, MemoryError):
        return (
            "A job ran out of memory. Use fewer `--cores`, or raise the rule's `mem_mb`, and run "
            "the same command again; finished work is kept."
        )
    if isinstance(error, OSError) and error.errno is not None:
        return f"{error}. Put that right and run the same command again; finished work is kept."
    return None
