"""`shardwright query`."""

import csv
import json
import sys
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Annotated, Any

import typer

from shardwright.cli.commands.options import ConfigFile, chosen
from shardwright.cli.commands.terminal import echo
from shardwright.util.errors import BuildError
from shardwright.util.words import one_line

MOST_ROWS = 100
"""Of a table. CSV and JSON have all."""

Rows = Iterator[list[Any]]


def query(
    name: Annotated[str, typer.Argument(help="A dataset of the config, or a result's folder.")],
    sql: Annotated[str, typer.Argument(help="A query on the tables `samples` and `dropped`.")],
    as_csv: Annotated[bool, typer.Option("--csv", help="Print CSV.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print a list of rows as JSON.")] = False,
    configfile: ConfigFile = None,
) -> None:
    """Ask a built dataset a question in SQL.

    `samples` has the written samples' keys, splits, shards and columns, without files, tensors and
    vectors. `dropped` is dropped.parquet.

    \b
    Examples:
      shardwright query clips "SELECT split, lang, count(*) FROM samples GROUP BY ALL"
      shardwright query results/clips "SELECT key, reason FROM dropped" --csv
    """
    from shardwright.cli.jsonable import jsonable
    from shardwright.cli.query import python_values, run_query

    if as_csv and as_json:
        raise BuildError("Give either --csv or --json.")
    folder = Path(name)
    if not (folder / "manifest.json").is_file():
        folder = chosen(configfile, [name])[0].result_of(name)
    batches = run_query(folder, sql)
    names = next((_distinct(batch.schema.names) for batch in batches), [])
    columns = ([python_values(column) for column in batch.columns] for batch in batches)
    rows = (jsonable(row) for some in columns for row in zip(*some, strict=True))
    (_print_json if as_json else _print_csv if as_csv else _print_table)(names, rows)


def _distinct(names: list[str]) -> list[str]:
    """Number the names that repeat, as both sides of a join may."""
    counts = (names[:place].count(name) for place, name in enumerate(names))
    return [f"{name}:{n}" if n else name for name, n in zip(names, counts, strict=True)]


def _print_json(names: list[str], rows: Rows) -> None:
    opening = "["
    for row in rows:
        sys.stdout.write(f"{opening}\n{json.dumps(dict(zip(names, row, strict=True)))}")
        opening = ","
    sys.stdout.write("[]\n" if opening == "[" else "\n]\n")


def _print_csv(names: list[str], rows: Rows) -> None:
    """In a terminal, control codes are spelt out. A pipe gets the text as it is."""
    writer = csv.writer(sys.stdout, lineterminator="\n")
    shown = one_line if sys.stdout.isatty() else str
    writer.writerow(map(shown, names))
    writer.writerows([shown(_text(value)) for value in row] for row in rows)


def _print_table(names: list[str], rows: Rows) -> None:
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    first = list(islice(rows, MOST_ROWS + 1))
    if not first:
        echo("No rows.", err=True)
        return
    table = Table(box=None, pad_edge=False)
    for name in names:
        table.add_column(Text(one_line(name)), overflow="fold")
    for row in first[:MOST_ROWS]:
        table.add_row(*(Text(one_line(_text(value))) for value in row))
    Console(width=None if sys.stdout.isatty() else 10_000).print(table)
    if len(first) > MOST_ROWS:
        echo(f"These are the first {MOST_ROWS} rows. --csv and --json print all.", err=True)


def _text(value: Any) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    return json.dumps(value, ensure_ascii=False)
