"""The `tfrecord` source: files, inferred types and bad input."""

import gzip
import json
import random
import tracemalloc
import zlib

import datasets
import pyarrow as pa
import pyarrow.compute as pc
import pytest

from shardwright.cli.demo import penguins
from shardwright.formats.tfrecord import framing
from shardwright.util.errors import BadFile, BuildError
from support import REAL_DATA, ROOT, needs_real_data
from support.inputs import image, write
from support.tfrecords import build, example, framed, header, rows, write_tfrecord


@needs_real_data
@pytest.mark.parametrize("folder", ["taxi", "penguin/Split-train", "penguin/Split-eval"])
def test_counts_and_sums_equal_tensorflows(project, folder):
    expected = json.loads((REAL_DATA / "tfrecord/expected.json").read_text())[folder]
    table = build(project, files=f"{REAL_DATA}/tfrecord/{folder}/*").data.table
    assert len(table) == expected["records"]
    assert table.column_names == sorted(expected["features"])
    types = {"bytes_list": "string", "float_list": "float", "int64_list": "int64", None: "null"}
    for name, feature in expected["features"].items():
        values = table[name].drop_null()
        assert (str(values.type), len(values)) == (types[feature["kind"]], feature["values"])
        if values.type == pa.string():
            values = pc.binary_length(values)
        assert sum(values.to_pylist()) == pytest.approx(feature["sum"], rel=1e-12)


@pytest.mark.slow
def test_the_example_config_builds_the_demo_inputs_with_snakemake(project):
    penguins.write(project / "raw")
    project.snakemake("--configfile", ROOT / "config/examples/penguins.yaml")
    result = datasets.load_from_disk(str(project.result("penguins")))
    assert result.num_rows == {"train": 200, "validation": 100}
    assert set(result["train"][:]["species"]) == {0, 1, 2}


PACKERS = {
    "plain": bytes,
    "gzip": gzip.compress,
    "zlib": zlib.compress,
    "joined gzip": lambda data: gzip.compress(data[:50]) + gzip.compress(data[50:]),
}


@pytest.mark.parametrize("packer", PACKERS)
def test_compression_is_told_by_content_and_records_span_blocks(project, monkeypatch, packer):
    monkeypatch.setattr(framing, "BLOCK_BYTES", 1000)
    records = [{"n": n, "text": "x" * (n * 97 % 2500)} for n in range(60)]
    write(project / "raw/data.gz", PACKERS[packer](framed(*records)))
    write(project / "raw/empty", PACKERS[packer](b""))
    assert rows(project) == records


@pytest.mark.parametrize("length", [0x8B1F, 0x9C78, 0x0178])
def test_a_plain_file_that_starts_like_a_compressed_one(project, length):
    candidates = (example({"a": "x" * size}) for size in range(length - 40, length))
    write_tfrecord(project / "raw/a", next(p for p in candidates if len(p) == length))
    assert len(rows(project)) == 1


@pytest.mark.parametrize("order", [1, -1])
def test_types_come_from_all_records_in_any_order(project, order):
    files = [
        [{"grows": 1, "raw": "text", "late": None, "never": None, "one": ("float_list", [])}, {}],
        [{"grows": [1, 2], "raw": b"\xff", "late": "é", "one": 0.5}, {"grows": ("int64_list", [])}],
    ][::order]
    for number, records in enumerate(files):
        write_tfrecord(project / f"raw/{number}", *records)
    table = build(project).data.table
    assert table.schema == pa.schema(
        {
            "grows": pa.list_(pa.int64()),
            "late": pa.string(),
            "never": pa.null(),
            "one": pa.float32(),
            "raw": pa.binary(),
        }
    )
    first, second = (table[:2], table[2:])[::order]
    assert pa.concat_tables([first, second]).to_pydict() == {
        "grows": [[1], None, [1, 2], []],
        "late": [None, None, "é", None],
        "never": [None] * 4,
        "one": [None, None, 0.5, None],
        "raw": [b"text", None, b"\xff", None],
    }


def test_sequence_examples(project):
    lists = {"id": ["a", None, "b"], "frames": [[0.5, 1.0], [2.0]], "void": [None]}
    write_tfrecord(
        project / "raw/a", example({"id": 7}, lists, packed=False), example({}, {"frames": []})
    )
    assert build(project).to_dict() == {
        "feature_lists/id": [["a", None, "b"], None],
        "frames": [[[0.5, 1.0], [2.0]], []],
        "id": [7, None],
        "void": [[None], None],
    }


def test_a_feature_with_a_reserved_name_is_kept(project):
    write_tfrecord(project / "raw/a", {"__key__": "k", "": 1})
    assert rows(project) == [{"features/": 1, "features/__key__": "k"}]


@pytest.mark.slow
def test_a_fitting_file_costs_itself_and_a_widening_one_is_named(project):
    write_tfrecord(project / "raw/1", {"tags": "a", "n": 1})
    build(project)
    write_tfrecord(project / "raw/2", {"tags": "b"})
    assert project.build().made == {"schemas": 1, "parts": 1, "shards": 1}
    write_tfrecord(project / "raw/3", {"tags": ["c", "d"]})
    outcome = project.snakemake()
    assert outcome.made == {"schemas": 1, "parts": 3, "shards": 1}
    assert "the column 'tags' was string and is now list" in outcome.text


@pytest.mark.parametrize("members", [None, {"jpg": "image/encoded", "cls": "image/class/label"}])
def test_imagenet_records_become_jpg_and_cls_members(project, members):
    records = [
        {"image/encoded": image(n), "image/class/label": n, "image/format": "JPEG"}
        for n in range(3)
    ]
    write_tfrecord(project / "raw/train-00000-of-01024", *records)
    project.configure(
        source={"format": "tfrecord", "files": "raw/*"},
        output={"format": "webdataset", "members": members},
    ).build()
    found = [(sample["jpg"], sample["cls"]) for sample in project.samples()]
    assert found == [(image(n), b"%d" % n) for n in range(3)]


def test_damaged_and_unparsable_records_are_rejected_and_shape_no_type(project):
    damaged = bytearray(framed({"n": [1, 2], "extra": "x"}))
    damaged[-1] ^= 1
    write(project / "raw/a", framed({"n": 0}) + damaged + framed(b"\x0a\x05ab", {"n": 3}))
    project.configure(max_rejected=1)
    assert rows(project) == [{"n": 0}, {"n": 3}]
    assert [(d["input"], d["position"], d["outcome"], d["reason"]) for d in project.dropped()] == [
        ("a", 1, "rejected", "bad checksum: the record is damaged"),
        ("a", 2, "rejected", "not an Example: it is not valid protobuf"),
    ]


GOOD = framed({"a": [1, 300]})  # 32 bytes
BAD_FILES = {
    "the length of record 1, at byte 32, fails its checksum": GOOD + b"\x11" + GOOD[1:],
    "cut short within record 1, at byte 32": GOOD + GOOD[:-1],
    "cut short within record 2, at byte 64": GOOD * 2 + GOOD[:5],
    "cut short within record 0, at byte 0": header(2**30) + GOOD,
    "cut short within record 1, at byte 32 of the unpacked": gzip.compress(GOOD + header(2**30)),
    "record 0, at byte 0, claims 4,611,686,018,427,387,904 bytes": header(2**62),
    "at byte 0, fails .* Git LFS pointer": b"version https://git-lfs.github.com/spec/v1\noid",
    "not a TFRecord file.* It starts with b'hi'": b"hi",
    "not a TFRecord file.* It starts with": gzip.compress(b'{"text": "not a record"}\n'),
    "compressed data is cut short": gzip.compress(GOOD * 9)[:-3],
    "zlib stream is cut short at byte": zlib.compress(GOOD * 9)[:-1],
    "or damaged .CRC": gzip.compress(GOOD)[:-8] + bytes(8),
}


@pytest.mark.parametrize("message", BAD_FILES)
def test_a_bad_file_is_named_with_its_offset_or_skipped(project, message):
    write(project / "raw/bad", BAD_FILES[message])
    write(project / "raw/good", GOOD)
    with pytest.raises(BuildError, match=f"Cannot read raw/bad: .*{message}"):
        build(project)
    project.configure(on_bad_file="skip")
    assert rows(project) == [{"a": [1, 300]}]


@pytest.mark.parametrize("packer", ["plain", "gzip"])
def test_a_stated_length_is_never_allocated(tmp_path, packer):
    path = write(tmp_path / "a", PACKERS[packer](header(2**30) + bytes(5 << 20)))
    tracemalloc.start()
    with pytest.raises(BadFile, match="cut short"):
        list(framing.read_blocks(str(path)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 30 << 20


@pytest.mark.parametrize("packer", PACKERS)
def test_no_flipped_bit_in_a_file_gives_a_wrong_record(tmp_path, packer):
    payloads = [example({"n": n, "text": "x" * n}) for n in range(20)]
    whole, chance = PACKERS[packer](framed(*payloads)), random.Random(0)
    for _ in range(300):
        data = bytearray(whole)
        data[chance.randrange(len(data))] ^= 1 << chance.randrange(8)
        try:
            (block,) = framing.read_blocks(str(write(tmp_path / "a", data)))
        except BadFile:
            continue
        for row, (start, end) in enumerate(zip(block.starts, block.ends, strict=True)):
            assert row in block.damaged or block.data[start:end] == payloads[row]
        assert len(block.starts) == len(payloads)


def test_two_kinds_of_one_feature_is_an_error_that_names_both_files(project):
    write_tfrecord(project / "raw/a", {"x": 1, "y": 1})
    write_tfrecord(project / "raw/b", {"y": 2}, {"x": 0.5, "y": 3})
    message = r"'x' is int64_list in raw/a \(record 0\) but float_list in raw/b \(record 1\)"
    with pytest.raises(BuildError, match=message):
        build(project)
    assert build(project, features={"x": "float32"})[:]["x"] == [1.0, None, 0.5]
    project.configure(steps=[{"select": ["y"]}])
    assert build(project).to_dict() == {"y": [1, 2, 3]}


def test_records_that_hold_something_else_are_an_error_that_says_so(project):
    write_tfrecord(project / "raw/a", image(0), image(1))
    with pytest.raises(BuildError, match=r"No record has a feature .raw/a, record 0: not an Ex"):
        build(project)
