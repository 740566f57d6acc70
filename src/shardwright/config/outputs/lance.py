"""Settings of the output `lance`."""

from typing import Literal

from shardwright.config.outputs.base import OutputSettings


class Lance(OutputSettings):
    """One Lance table a split, searchable when `embed` is set."""

    code = "outputs.lance:LanceOutput"
    format: Literal["lance"]

    def limits(self) -> tuple[int | None, int | None]:
        return 1 << 20, 8 * 10**9
