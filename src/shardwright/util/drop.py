"""How the user's own function leaves a sample out."""


class Drop(Exception):
    """What the function of a `python` step returns, or raises, to leave its sample out.

    The sample counts as `filtered`, or with `rejected=True` as bad data. Summaries group by what
    stands before the first ": " of the reason, so put details after one: `f"blurred: {score}"`.
    Only that first part is published, and only if the step's code spells it out.
    """

    def __init__(self, reason: str, *, rejected: bool = False) -> None:
        super().__init__(reason)
        self.reason = str(reason)
        self.rejected = rejected
