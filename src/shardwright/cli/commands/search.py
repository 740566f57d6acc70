"""`shardwright search`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from shardwright.cli.commands.terminal import echo
from shardwright.util.errors import BuildError

if TYPE_CHECKING:
    from PIL.Image import Image


def search(
    folder: Annotated[Path, typer.Argument(help="A dataset with vectors: results/<name>.")],
    text: Annotated[str | None, typer.Argument(help="What the samples should show or say.")] = None,
    image: Annotated[Path | None, typer.Option(help="Search by this image instead.")] = None,
    count: Annotated[int, typer.Option("-k", min=1, help="How many rows to find.")] = 10,
    where: Annotated[str | None, typer.Option(help="Only rows that meet this SQL filter.")] = None,
    split: Annotated[
        str | None, typer.Option(help="The split to search; train by default.")
    ] = None,
    exact: Annotated[bool, typer.Option("--exact", help="Compare with every vector.")] = False,
    json: Annotated[bool, typer.Option("--json", help="Print a list of rows as JSON.")] = False,
    html: Annotated[Path | None, typer.Option(help="Write a contact sheet to this file.")] = None,
    model: Annotated[str | None, typer.Option(help="The model's folder, if it has moved.")] = None,
) -> None:
    """Find the samples nearest to a text or to an image, best first.

    \b
    Examples:
      shardwright search results/diffusiondb "a cat"
      shardwright search results/diffusiondb --image photo.jpg -k 24 --html like.html
      shardwright search results/diffusiondb "a rocket" --where "image_nsfw < 0.2" --json
    """
    from rich.console import Console

    from shardwright.cli.search import show
    from shardwright.cli.search.locate import find_model
    from shardwright.cli.search.table import Searchable

    query = _query(text, image)
    table = Searchable(folder, split)
    if where is not None:
        table.check_filter(where)
    if html and html.resolve().is_relative_to(folder.resolve()):
        raise BuildError(f"{html} is inside the dataset, which is not to be changed. Name another.")
    found = find_model(folder, table.manifest, model, lambda line: _note(f"warning: {line}"))

    from shardwright.cli.search.query import query_vector  # torch takes seconds, so it comes last

    name = model or table.manifest["config"]["embed"]["model"]
    vector = query_vector(query, found, name, table.vector_size)
    hits = table.nearest(vector, count, where, exact, images=html is not None)
    images = [hit.pop(table.image_column or "", None) for hit in hits]
    if json:
        echo(*show.as_json(hits).split("\n"))
    elif hits:
        Console().print(show.as_table(hits, table.caption_column))
    else:
        _note("No row meets the filter." if where else "The split is empty.")
    if html:
        html.parent.mkdir(parents=True, exist_ok=True)
        html.write_text(show.as_html(hits, images, table.manifest["name"], query, where), "utf-8")
        _note(f"Wrote {html}")


def _query(text: str | None, image: Path | None) -> "str | Image":
    from shardwright.core.samples.images import BadImage, as_seen, open_image

    if image is None and text and text.strip():
        return text
    if image is None or text is not None:
        raise BuildError('Give either a text, such as "a cat", or --image FILE.')
    try:
        return as_seen(open_image(image.read_bytes()))
    except OSError as error:
        raise BuildError(f"Cannot read {image}: {error.strerror}.") from None
    except BadImage as error:
        raise BuildError(f"{image}: {error}.") from None


def _note(line: str) -> None:
    echo(line, err=True)
