"""Lays out files as datasets come, runs `init`, and reads its config as a build would."""

import contextlib
import gzip
import json

import pytest
from typer.testing import CliRunner

from shardwright.cli.commands import app
from shardwright.config.files import read_config
from shardwright.config.load import load_config
from shardwright.core.database import Database
from shardwright.core.ledger import Ledger
from shardwright.core.output import open_output
from shardwright.core.samples.columns import class_names, user_fields
from shardwright.storage.cache.entries import Cache
from shardwright.storage.inputs.listing import list_inputs
from shardwright.workflow.convert.prepare import Prepared
from support.archives import tar_bytes
from support.inputs import image, sound, write, write_zip


def clip(name):
    """The boxes of an MP4 file, without pictures."""
    boxes = {b"ftyp": b"isom" + bytes(4), b"mdat": name.encode(), b"moov": bytes(16)}
    return b"".join((len(data) + 8).to_bytes(4) + box + data for box, data in boxes.items())


def content(name):
    """A file's bytes follow from its name, so a sample can be traced back."""
    makers = {"jpg": image, "png": lambda seed: image(seed, "PNG"), "wav": sound, "mp4": clip}
    return makers[name[-3:]](name) if name[-3:] in makers else f"text of {name}".encode()


def files(names, **texts):
    return {name: content(name) for name in names.split()} | texts


def lines(*rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def init(project, made, archive=None, code=0):
    """What `init` said."""
    if archive == "zip":
        write_zip(project / "raw/all.zip", made)
    elif archive:
        write(project / "raw/all.tar.gz", gzip.compress(tar_bytes(made)))
    for name, data in () if archive else made.items():
        write(project / "raw" / name, data)
    with contextlib.chdir(project.folder):
        result = CliRunner().invoke(app, ["init", "raw"], catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result.output


def samples(project, made):
    """By split, a line for each sample that the output takes: its values, with names for files."""
    names, found = {data: name for name, data in made.items()}, {}
    with contextlib.chdir(project.folder):
        config = load_config(read_config(project / "config.yaml"))
        ((name, dataset),) = config.datasets.items()
        assert dataset.max_rejected == 0.01
        cache = Cache(project.folder, project.folder)
        prepared = Prepared(
            dataset, list_inputs(config, name, cache.root), cache, Database(cache.root)
        )
        output, ledger = open_output(dataset, schema := prepared.schemas.final), Ledger()
        for item, rows in prepared.readable():
            for batch in prepared.pipeline.run(item, rows, prepared.schemas, ledger):
                for row in output.encode(batch, ledger).batch.to_pylist():
                    cells = (spell(row[f.name], class_names(f), names) for f in user_fields(schema))
                    found.setdefault(item.split, []).append(" ".join(cells))
    assert "rejected" not in ledger.drops()["outcome"].to_pylist()
    return found


def spell(value, classes, names):
    if isinstance(value, list):
        return "[" + ",".join(spell(item, classes, names) for item in value) + "]"
    if classes and value is not None:
        return f"{value}={classes[value]}"
    return names[value] if isinstance(value, bytes) else str(value)


def each_layout(anywhere, loose):
    """Run a test on each layout: its files, the samples that they mean, and words of `init`.

    Those that may lie `anywhere` are tried in a zip and a tar too.
    """
    kinds = dict.fromkeys(anywhere, (None, "zip", "tar")) | dict.fromkeys(loose, (None,))
    cases = [
        pytest.param(*layout, kind, id=f"{name}-{kind}")
        for name, layout in (anywhere | loose).items()
        for kind in kinds[name]
    ]
    return pytest.mark.parametrize(("made", "expected", "said", "archive"), cases)
