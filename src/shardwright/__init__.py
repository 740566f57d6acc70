"""Shardwright builds training datasets the way `make` builds programs."""

from shardwright.base.locations import workflow_folder

__version__ = "0.2.0"


def snakefile() -> str:
    """The workflow's path, for `module` or `include:` in a Snakefile of your own."""
    return str(workflow_folder() / "Snakefile")


class Drop(Exception):
    """What the function of a `python` step returns, or raises, to leave its sample out.

    The sample counts as `filtered`, or with `rejected=True` as bad data. Summaries group by what
    stands before the first ": " of the reason, so put details after one: `f"blurred: {score}"`.
    """

    def __init__(self, reason: str, *, rejected: bool = False) -> None:
        super().__init__(reason)
        self.reason = str(reason)
        self.rejected = rejected
