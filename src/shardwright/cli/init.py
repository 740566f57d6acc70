"""`shardwright init`."""

from pathlib import Path
from typing import Annotated

import typer

from shardwright.base.errors import BuildError
from shardwright.cli.terminal import echo

CONFIG = Path("config.yaml")


def init(
    paths: Annotated[list[str] | None, typer.Argument(help="Folders, files or globs.")] = None,
    demo: Annotated[bool, typer.Option("--demo", help="Set up the demo, in raw/.")] = False,
    force: Annotated[bool, typer.Option("--force", help="Replace a config.yaml.")] = False,
) -> None:
    """Look at files, and write a commented config.yaml for them.

    \b
    Examples:
      shardwright init photos/
      shardwright init zips/ captions.tsv
      shardwright init --demo
    """
    if demo == bool(paths):
        raise BuildError("Give the paths of your files, or --demo.")
    if CONFIG.exists() and not force:
        raise BuildError(f"{CONFIG} exists already. Move it away, or add --force.")
    if paths:
        _from_files(paths)
    else:
        from shardwright import demo as examples

        examples.write_inputs(Path("raw"))
        CONFIG.write_bytes(examples.CONFIG.read_bytes())
    echo(f"Wrote {CONFIG}. Next: `shardwright preview`, then `shardwright build`.")


def _from_files(paths: list[str]) -> None:
    from shardwright.base.words import plural
    from shardwright.scaffold.sources import find_sources
    from shardwright.scaffold.text import HEADER, flow, propose

    found, proposals = find_sources(paths), {}
    for name, source in found.sources.items():
        echo(f"{name}: {flow(source)}")
        proposals[name] = propose(name, source)
    if found.unused:
        examples = ", ".join(found.unused[:: -(-len(found.unused) // 3)])
        echo(f"Not used: {plural(len(found.unused), 'file')}, such as {examples}")
    CONFIG.write_text(HEADER + "\n".join(p.text for p in proposals.values()), encoding="utf-8")
    if problems := [f"{name}: {p.problem}" for name, p in proposals.items() if p.problem]:
        raise BuildError("\n".join([f"Wrote {CONFIG}, but it needs an edit.", *problems]))
