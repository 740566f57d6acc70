"""`shardwright log` and `shardwright diff`."""

from typing import TYPE_CHECKING, Annotated

import typer

from shardwright.cli.commands.options import ConfigFile, chosen
from shardwright.cli.commands.terminal import echo
from shardwright.util.errors import BuildError
from shardwright.util.words import size_text

if TYPE_CHECKING:
    from shardwright.storage.versions.history import History
    from shardwright.storage.versions.location import Location

Name = Annotated[
    str, typer.Argument(help="A dataset with `publish`, or the path or URL of <to>/<name>.")
]
Version = Annotated[
    str, typer.Argument(help="A version or its start, `latest`, or a result's path or URL.")
]


def log(name: Name, configfile: ConfigFile = None) -> None:
    """List a dataset's published versions, the newest first.

    \b
    Examples:
      shardwright log clip
      shardwright log s3://bucket/datasets/clip
    """
    history = _history(name, configfile)
    if not (versions := history.versions()):
        raise BuildError(f"Nothing is published at {history.place}. Run `shardwright build`.")
    echo(f"{'version':12}  {'published (UTC)':19}  {'samples':>13}  {'size':>8}")
    latest = history.latest()
    for record in reversed(versions):
        time = (record["time"] or "")[:19].replace("T", " ")
        size = size_text(sum(size for size, _ in record["files"].values()))
        mark = "  latest" if record["version"] == latest else ""
        echo(f"{record['version']}  {time:19}  {record['samples']:13,}  {size:>8}{mark}")


def diff(
    name: Name,
    old: Version,
    new: Version = "latest",
    keys: Annotated[
        bool, typer.Option("--keys", help="Also list each sample that came, went or changed.")
    ] = False,
    configfile: ConfigFile = None,
) -> None:
    """Say what changed between two versions: + is new, - is gone, and ~ is different.

    \b
    Examples:
      shardwright diff clip 3fa9c1d2e4b5 latest
      shardwright diff clip latest results/clip --keys
    """
    from shardwright.storage.result.manifest import version_of
    from shardwright.storage.versions.changes import changes
    from shardwright.storage.versions.history import manifest_at

    places = _version(name, old, configfile), _version(name, new, configfile)
    before, now = map(manifest_at, places)
    echo(f"{now['name']}: {version_of(before)} -> {version_of(now)}")
    echo(*changes(before, now))
    if keys:
        from shardwright.core.sample_changes import sample_changes

        echo("samples")
        for sign, split, key in sample_changes(*places):
            echo(f"  {sign} {split} {key}")


def _history(name: str, configfile: ConfigFile) -> "History":
    from shardwright.storage.versions.history import History

    if "/" in name:
        return History(name)
    config, _ = chosen(configfile, [name])
    if (publish := config.datasets[name].publish) is None:
        raise BuildError(f"{name} has no versions. Add `publish: {{to: FOLDER}}` to it, and build.")
    return History(publish.place_of(name))


def _version(name: str, wanted: str, configfile: ConfigFile) -> "Location":
    from shardwright.storage.versions.history import open_dataset

    return open_dataset(wanted) if "/" in wanted else _history(name, configfile).find(wanted)
