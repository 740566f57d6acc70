"""A build that guesses its types from the heads of the inputs equals one that infers them first."""

import json
import random
import shutil
from unittest import mock

import pytest

from shardwright.core import text_stream
from shardwright.core.context import Context
from shardwright.core.ledger import Ledger
from shardwright.formats.csv.settings import Csv
from shardwright.formats.jsonl.read import JsonlSource
from shardwright.formats.jsonl.settings import Jsonl
from shardwright.formats.tfrecord import framing
from shardwright.formats.tfrecord.settings import Tfrecord
from shardwright.formats.webdataset import read as tar_source
from shardwright.util.errors import BuildError
from shardwright.workflow.stages import scan
from support.archives import write_tar
from support.inputs import image, write
from support.text import as_input
from support.tfrecords import framed

SETTINGS = {"csv": Csv, "jsonl": Jsonl, "tfrecord": Tfrecord}
BAD_FILES = {"csv": "<html>\n", "jsonl": "a,b\n1,2\n", "tfrecord": "not a TFRecord file"}
WIDER = {"csv": {"n": 0.5}, "jsonl": {"n": 0.5}, "tfrecord": {"n": [1, 2]}}

each_format = pytest.mark.parametrize("kind", SETTINGS)


@pytest.fixture
def small_heads(monkeypatch):
    monkeypatch.setattr(text_stream, "BLOCK_BYTES", 512)
    monkeypatch.setattr(framing, "BLOCK_BYTES", 512)
    monkeypatch.setattr(tar_source, "HEAD_SAMPLES", 2)


def some_rows(seed, last=None):
    chance = random.Random(seed)
    rows = [{"n": chance.randrange(999), "text": "x" * chance.randrange(1, 20)} for _ in range(80)]
    rows[-1] |= last or {}
    return rows


def encoded(kind, rows):
    if kind == "tfrecord":
        return framed(*rows)
    if kind == "jsonl":
        return "".join(json.dumps(row) + "\n" for row in rows)
    lines = [rows[-1].keys(), *([row.get(name, "") for name in rows[-1]] for row in rows)]
    return "".join(",".join(map(str, cells)) + "\n" for cells in lines)


def prepare(project, kind, last=None, **dataset):
    """Two inputs. `last` changes the last row of the second."""
    write(project / "raw/a", encoded(kind, some_rows(0)))
    write(project / "raw/b", encoded(kind, some_rows(1, last)))
    source = {"format": kind, "files": "raw/*"}
    return project.configure(source=source, output={"format": "huggingface"}, **dataset)


def build_on_a_guess(project):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(scan, "QUICK_BYTES", 0)
        return project.build()


def assert_equals_an_inferred_build(project):
    guessed = project.checksums()
    shutil.rmtree(project / "work")
    shutil.rmtree(project / "results")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(scan, "QUICK_BYTES", 10**12)
        project.build()
    assert project.checksums() == guessed


@each_format
def test_a_right_guess_converts_once_and_so_does_an_added_input(project, kind, small_heads):
    outcome = build_on_a_guess(prepare(project, kind))
    assert (outcome.made["parts"], outcome.jobs["survey"]) == (2, 0)
    write(project / "raw/c", encoded(kind, some_rows(2)))
    outcome = build_on_a_guess(project)
    assert (outcome.made["parts"], outcome.jobs["survey"]) == (1, 0)
    write(project / "raw/d", encoded(kind, some_rows(3, WIDER[kind])))
    build_on_a_guess(project)
    assert_equals_an_inferred_build(project)


@pytest.mark.parametrize(
    ("kind", "last", "value"),
    [
        ("csv", {"n": 0.5}, 0.5),
        ("csv", {"n": "007"}, "007"),
        ("csv", {"late": 1}, 1),
        ("jsonl", {"n": 0.5}, 0.5),
        ("jsonl", {"n": 2**64}, str(2**64)),
        ("jsonl", {"late": [1]}, [1]),
        ("tfrecord", {"n": [1, 2]}, [1, 2]),
        ("tfrecord", {"text": b"\xff"}, b"\xff"),
        ("tfrecord", {"late": 1}, 1),
    ],
)
def test_the_last_row_may_widen_a_type_or_add_a_column(project, kind, last, value, small_heads):
    build_on_a_guess(prepare(project, kind, last))
    [name] = last
    assert project.rows()[-1][name] == value
    assert project.counts() == {"read": 160, "written": 160}
    assert_equals_an_inferred_build(project)


@pytest.mark.parametrize("kind", ["jsonl", "tfrecord"])
def test_a_conflict_in_the_last_row_is_told_as_ever(project, kind, small_heads):
    prepare(project, kind, {"n": "many"})
    with pytest.raises(BuildError, match=r"'n' is .* but .*raw/b") as guessed:
        build_on_a_guess(project)
    shutil.rmtree(project / "work")
    with pytest.raises(BuildError) as inferred:
        project.build()
    assert str(guessed.value) == str(inferred.value)


@pytest.mark.parametrize("kind", ["jsonl", "tfrecord"])
def test_the_config_may_name_a_column_that_only_the_last_row_has(project, kind, small_heads):
    build_on_a_guess(prepare(project, kind, {"late": 7}, steps=[{"select": ["late"]}]))
    assert project.rows()[-2:] == [{"late": None}, {"late": 7}]
    assert_equals_an_inferred_build(project)


@each_format
def test_a_file_with_a_bad_head_is_skipped(project, kind, small_heads):
    write(project / "raw/0", BAD_FILES[kind])
    build_on_a_guess(prepare(project, kind, on_bad_file="skip"))
    assert project.counts()["written"] == 160
    assert_equals_an_inferred_build(project)


def test_a_file_with_a_bad_end_is_skipped_and_its_head_gives_no_column(project, small_heads):
    write(project / "raw/0", framed(*[{"lost": 1}] * 80)[:-3])
    build_on_a_guess(prepare(project, "tfrecord", on_bad_file="skip"))
    assert list(project.rows()[0]) == ["n", "text"]
    assert_equals_an_inferred_build(project)


@each_format
def test_one_pass_gives_what_two_do(tmp_path, kind, small_heads):
    rows = some_rows(0, WIDER[kind] | {"unwanted": 1})
    bad_row = framed(b"\xff") if kind == "tfrecord" else "{broken\n"
    item = as_input(write(tmp_path / "a", encoded(kind, rows) + bad_row))
    settings = SETTINGS[kind](format=kind, files="*")
    source = settings.implementation()(settings, Context(0, 2))
    types = source.infer_schema(item).types
    assert source.guess_schema(item) != types
    schema = source.unify_schemas([(item, types)], None)
    schema = schema.remove(schema.get_field_index("unwanted"))

    def one_pass(ledger):
        assert (yield from source.read_and_infer(item, schema, ledger)) == types

    once, twice = Ledger(), Ledger()
    assert list(one_pass(once)) == list(source.read(item, schema, twice))
    assert (once.drops(), once.warnings) == (twice.drops(), twice.warnings)
    assert len(once.drops()) == 1


def test_snakemake_converts_again_after_a_wrong_guess(project):
    rows = [{"n": n, "text": "x" * 1000} for n in range(scan.QUICK_BYTES // 1000)]
    write(project / "raw/b", encoded("jsonl", [*rows, {"n": 0.5, "text": "last"}]))
    write(project / "raw/a", encoded("jsonl", some_rows(0)))
    source = {"format": "jsonl", "files": "raw/*"}
    outcome = project.configure(source=source, output={"format": "huggingface"}).snakemake()
    assert (outcome.jobs["scan"], outcome.jobs["survey"]) == (2, 0)
    assert project.rows()[-1] == {"n": 0.5, "text": "last"}
    assert_equals_an_inferred_build(project)


def test_a_wrong_guess_converts_no_other_input(project, small_heads):
    prepare(project, "jsonl", WIDER["jsonl"]).build()
    (project / "raw/b").touch()  # its head has only integers, as all of `a` has
    with pytest.MonkeyPatch.context() as patch:
        converted, read = [], JsonlSource.read
        patch.setattr(JsonlSource, "read", lambda *a: converted.append(a[1].name) or read(*a))
        build_on_a_guess(project)
    assert converted == ["b"]
    assert_equals_an_inferred_build(project)


def prepare_tars(project, last, **dataset):
    """Two tars. The second ends with the members `last`."""
    for name, more in ("a", {}), ("b", last):
        members = {}
        for number in range(4):
            members |= {f"{number}.cls": str(number), f"{number}.jpg": image(number)}
        write_tar(project / f"raw/{name}.tar", members | more)
    source = {"format": "tar", "files": "raw/*"}
    return project.configure(source=source, output={"format": "huggingface"}, **dataset)


@pytest.mark.parametrize(
    ("last", "columns"),
    [
        ({"9.cls": "7", "9.jpg": image(9)}, {"cls": "int64", "jpg": "image"}),
        ({"9.cls": "007"}, {"cls": "binary", "jpg": "image"}),
        ({"9.txt": "5"}, {"cls": "int64", "jpg": "image", "txt": "string"}),
        ({"9.png": image(9)}, {"image": "image", "cls": "int64"}),
    ],
)
def test_the_last_sample_of_a_tar_may_change_its_columns(project, last, columns, small_heads):
    assert build_on_a_guess(prepare_tars(project, last)).jobs["survey"] == 0
    assert project.manifest()["columns"] == columns
    assert project.counts() == {"read": 9, "written": 9}
    assert_equals_an_inferred_build(project)


def test_a_tars_unwanted_member_is_typed_on_the_way(project, small_heads):
    build_on_a_guess(prepare_tars(project, {"9.cls": "cat"}, steps=[{"select": ["jpg"]}]))
    build_on_a_guess(project.configure(steps=[]))
    assert [row["cls"] for row in project.rows()][-2:] == [b"3", b"cat"]


def test_a_tar_that_is_cut_short_is_skipped_and_its_head_gives_no_column(project, small_heads):
    path = write_tar(project / "raw/0.tar", {f"{number}.lost": "x" for number in range(9)})
    path.write_bytes(path.read_bytes()[:6000])
    build_on_a_guess(prepare_tars(project, {}, on_bad_file="skip"))
    assert list(project.manifest()["columns"]) == ["cls", "jpg"]
    assert_equals_an_inferred_build(project)


def test_a_tar_is_read_once_if_its_head_tells_its_columns(project, small_heads, monkeypatch):
    monkeypatch.setattr(tar_source, "_learn", spy := mock.Mock(wraps=tar_source._learn))
    build_on_a_guess(prepare_tars(project, {}))
    assert spy.call_count == 2 * (tar_source.HEAD_SAMPLES + 4)
