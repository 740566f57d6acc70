"""What the Snakefile asks of the package. Needs only the standard library, pydantic and YAML."""

from shardwright.driver.driver import Driver
from shardwright.driver.host import Host

__all__ = ["Driver", "Host"]
