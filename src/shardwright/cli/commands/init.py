"""`shardwright init`."""

from pathlib import Path
from typing import Annotated

import typer

from shardwright.cli.commands.terminal import echo
from shardwright.util.errors import BuildError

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
        from shardwright.cli import demo as examples

        examples.write_inputs(Path("raw"))
        CONFIG.write_bytes(examples.CONFIG.read_bytes())
    echo(f"Wrote {CONFIG}. Next: `shardwright preview`, then `shardwright build`.")


def _from_files(paths: list[str]) -> None:
    from shardwright.cli.scaffold.paths import spread
    from shardwright.cli.scaffold.sources import find_sources
    from shardwright.cli.scaffold.text import HEADER, dataset_text, summary
    from shardwright.cli.scaffold.trial import try_out
    from shardwright.util.words import plural

    found, texts, problems = find_sources(paths), [], []
    for name, reading in found.readings.items():
        trial = try_out(name, reading)
        texts.append(dataset_text(name, reading, trial))
        if trial.problem:
            problems += f"{name}: {trial.problem}".split("\n")
        for line in summary(name, reading, trial):
            echo(line, fg="yellow" if line.startswith(("  check:", "  warning:")) else None)
    if found.unused:
        examples = ", ".join(spread(found.unused, 3))
        echo(f"Not used: {plural(len(found.unused), 'file')}, such as {examples}")
    CONFIG.write_text(HEADER + "\n".join(texts), encoding="utf-8")
    if problems:
        raise BuildError(f"Wrote {CONFIG}, but it needs an edit.", *problems)
