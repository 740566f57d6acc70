"""`shardwright preview`."""

from typing import TYPE_CHECKING, Annotated

import typer

from shardwright.cli.commands.options import ConfigFile, Names, chosen
from shardwright.cli.commands.terminal import echo
from shardwright.util.errors import explain
from shardwright.util.words import one_line, plural

if TYPE_CHECKING:
    from shardwright.workflow.convert.preview import Preview

DROPS_SHOWN = 5


def preview(
    names: Names = None,
    count: Annotated[int, typer.Option("-n", min=1, help="Samples to show of each.")] = 3,
    configfile: ConfigFile = None,
) -> None:
    """Show the first samples of each dataset after its steps. Writes no results and no cache.

    \b
    Examples:
      shardwright preview
      shardwright preview yfcc14m -n 10
    """
    config, wanted = chosen(configfile, names)

    from shardwright.storage.result.manifest import find_manifest
    from shardwright.workflow.convert.preview import preview as look

    failed = False
    for name in wanted:
        upstream = config.datasets[name].source.upstream
        unbuilt = [other for other in upstream if not find_manifest(config.result_of(other))]
        if unbuilt and not names:
            echo(f"{name}: its samples are known only once '{unbuilt[0]}' is built", "")
            continue
        try:
            _show(name, look(config, name, count))
        except Exception as error:  # one dataset's trouble should not hide the others
            if isinstance(error, BrokenPipeError) or (message := explain(error)) is None:
                raise
            echo(*f"Error: {name}: {message}".split("\n"), "", err=True)
            failed = True
    if failed:
        raise typer.Exit(1)


def _show(name: str, found: "Preview") -> None:
    from shardwright.core.samples.columns import KEY, class_names, describe, user_fields
    from shardwright.core.samples.values import to_rows
    from shardwright.report.display import brief

    title = f"{name}: {plural(found.inputs, 'input')}"
    if found.inspected < found.inputs:
        title += f"; the types and classes here come from {found.inspected} of them"
    echo(title, bold=True)
    fields = user_fields(found.rows.schema)
    labels = [one_line(f"{field.name} ({describe(field)})") for field in fields]
    width = max(map(len, labels), default=0)
    for row in to_rows(found.rows):
        echo(f"  {row[KEY]}", fg="cyan")
        for field, label in zip(fields, labels, strict=True):
            value = row[field.name]
            classes = dict(enumerate(class_names(field) or ()))
            text = classes.get(value) if isinstance(value, int) else None
            echo(f"    {label:{width}}  {one_line(text or brief(value))[:160]}")
    if not len(found.rows):
        echo("  No sample is left.")
    for drop in found.drops[:DROPS_SHOWN]:
        echo(f"  {drop['outcome']}: {drop['key']}: {drop['reason']}", fg="yellow")
    for warning in found.warnings:
        echo(f"  warning: {warning}", fg="yellow")
    echo("")
