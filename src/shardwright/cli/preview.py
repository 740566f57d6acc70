"""`shardwright preview`."""

from typing import TYPE_CHECKING, Annotated

import typer

from shardwright.base.errors import explain
from shardwright.cli.options import ConfigFile, Names, chosen

if TYPE_CHECKING:
    from shardwright.engine.preview import Preview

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

    from shardwright.engine.preview import preview as look

    failed = False
    for name in wanted:
        try:
            typer.echo("\n".join(_lines(name, look(config, name, count))) + "\n")
        except Exception as error:  # one dataset's trouble should not hide the others
            if isinstance(error, BrokenPipeError) or (message := explain(error)) is None:
                raise
            typer.echo(f"Error: {name}: {message}\n", err=True)
            failed = True
    if failed:
        raise typer.Exit(1)


def _lines(name: str, found: "Preview") -> list[str]:
    from shardwright.base.words import plural
    from shardwright.records.columns import KEY, class_names, describe, user_fields
    from shardwright.report.display import brief

    title = f"{name}: {plural(found.inputs, 'input')}"
    if found.surveyed < found.inputs:
        title += f"; the types and classes here come from {found.surveyed} of them"
    lines = [typer.style(_inert(title), bold=True)]
    fields = user_fields(found.rows.schema)
    labels = [_inert(f"{field.name} ({describe(field)})") for field in fields]
    width = max(map(len, labels), default=0)
    for row in found.rows.to_pylist():
        lines.append(typer.style(f"  {_inert(row[KEY])}", fg="cyan"))
        for field, label in zip(fields, labels, strict=True):
            value = row[field.name]
            text = (
                dict(enumerate(class_names(field) or ())).get(value) if class_names(field) else None
            )
            lines.append(f"    {label:{width}}  {_inert(text or brief(value))[:160]}")
    if not len(found.rows):
        lines.append("  No sample is left.")
    for drop in found.drops[:DROPS_SHOWN]:
        text = _inert(f"  {drop['outcome']}: {drop['key']}: {drop['reason']}")
        lines.append(typer.style(text, fg="yellow"))
    return lines


def _inert(text: str) -> str:
    """Control characters in the data must not drive the terminal."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)
