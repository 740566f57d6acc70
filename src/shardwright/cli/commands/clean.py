"""`shardwright clean`."""

import os
from pathlib import Path

from shardwright.cli.commands.options import ConfigFile, Names, chosen
from shardwright.cli.commands.terminal import echo


def clean(names: Names = None, configfile: ConfigFile = None) -> None:
    """Free the cache, and leave the results whole.

    A build with nothing new still runs no job. One with anything new converts every input again.

    \b
    Examples:
      shardwright clean
      shardwright clean yfcc14m --configfile big.yaml
    """
    from shardwright.storage.build import remove_builds
    from shardwright.storage.cache.entries import Cache, caches_in
    from shardwright.storage.result.private import remove_private
    from shardwright.util.words import size_text
    from shardwright.workflow.driver import lock

    config, wanted = chosen(configfile, names)
    if not names:  # also the caches of datasets that have left the config
        wanted = sorted({*wanted, *(cache.name for cache in caches_in(config.cache_of("")))})
    for name in wanted:
        folder, freed = config.cache_of(name), 0
        if lock.cache_lock(folder).exists():
            with lock.acquire(lock.cache_lock(folder)):
                freed = _unshared_bytes(folder)
                Cache(folder, folder).sweep(keep=set())
                remove_builds(folder)
                remove_private(folder)
                freed -= _unshared_bytes(folder)
        echo(f"{name}: freed {size_text(max(freed, 0))}")


def _unshared_bytes(folder: Path) -> int:
    """The size of the folder's files, without those that a result links to as well."""
    files = (os.lstat(f"{root}/{name}") for root, _, names in os.walk(folder) for name in names)
    return sum(status.st_size for status in files if status.st_nlink == 1)
