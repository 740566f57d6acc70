"""The `datasets` source."""

import gzip
import json
import os

import datasets
import pyarrow as pa
import pytest

from shardwright.util.errors import BuildError
from support.inputs import image, write


def configure(project, builder, files="raw/*", **options):
    source = {"format": "datasets", "builder": builder, "files": files, "options": options}
    return project.configure(source=source, output={"format": "huggingface"})


def build(project, builder, files="raw/*", **options):
    configure(project, builder, files, **options).build()
    return datasets.load_from_disk(str(project.result()))["train"]


EXACT = [{"x": 0.12345678901234566, "zip": "007", "day": "2020-01-02T03:04:05+01:00"}]
FILES = [
    ("text", {}, "a.txt", "\ufeffone\n\ntwo\r\n", [{"text": t} for t in ("one", "", "two")]),
    ("text", {}, "a.txt.gz", gzip.compress(b"one\n"), [{"text": "one"}]),
    ("text", {}, "__a [1]::*.txt", "odd name", [{"text": "odd name"}]),
    ("text", {"sample_by": "paragraph"}, "a", "a\nb\n\nc", [{"text": "a\nb"}, {"text": "c"}]),
    ("text", {"encoding": "cp1251"}, "a", "да".encode("cp1251"), [{"text": "да"}]),
    ("csv", {"sep": ";", "decimal": ","}, "a.csv", "a;b\n1,5;x\n", [{"a": 1.5, "b": "x"}]),
    ("csv", {}, "a.csv.gz", gzip.compress(b"\xef\xbb\xbfa\n1\n"), [{"a": 1}]),
    ("csv", {"header": None}, "a.csv", "01,2\n", [{"0": "01", "1": 2}]),
    ("csv", {"column_names": ["a", "b"]}, "a.csv", "01,2\n", [{"a": "01", "b": 2}]),
    ("csv", {"na_values": ["NA"]}, "a.csv", "a\nNA\nx\n", [{"a": None}, {"a": "x"}]),
    ("json", {}, "a.jsonl", json.dumps(EXACT[0]), EXACT),
    ("json", {}, "a.json", json.dumps(EXACT, indent=1), EXACT),
    ("json", {}, "a.json.gz", gzip.compress(json.dumps(EXACT[0], indent=1).encode()), EXACT),
    ("json", {"field": "data"}, "a.json", json.dumps({"v": 1, "data": EXACT}), EXACT),
    ("json", {"field": "data"}, "a.json", '{"data": {"a": [1, 2]}}', [{"a": 1}, {"a": 2}]),
    ("json", {"encoding": "utf-16"}, "a.json", '["é"]'.encode("utf-16"), [{"text": "é"}]),
    ("conll", {}, "a.conll", "Hi\nyou\n\nBye\n", [{"tokens": ["Hi", "you"]}, {"tokens": ["Bye"]}]),
]


@pytest.mark.parametrize(("builder", "options", "name", "content", "expected"), FILES)
def test_builders_and_their_options(project, builder, options, name, content, expected):
    write(project / "raw" / name, content)
    assert list(build(project, builder, **options)) == expected


@pytest.mark.parametrize(
    ("builder", "content"), [("fasta", ">r1 x\nAC\nGT\n"), ("fastq", "@r1\nACGT\n+\nIIII\n")]
)
def test_sequences(project, builder, content):
    write(project / f"raw/a.{builder}", content)
    assert [(row["id"], row["sequence"]) for row in build(project, builder)] == [("r1", "ACGT")]


def test_csv_values_survive_the_loaders_guesses(project):
    header = "word,zip,id,ratio,late,count,flag\n"
    write(project / "raw/1.csv", header + "NA,1,9007199254740993,1,1.10,1,true\n" * 2)
    write(project / "raw/2.csv", header + "None,02,,0.30000000000000004,,,\nnull,3,1,2,x,2,false\n")
    write(project / "raw/3.csv", header + "a,4,,1,2,3,true\na,4,9007199254740995,1,2,3,true\n")
    assert (
        build(project, "csv", chunksize=2)[1:].items()
        >= {
            "word": ["NA", "None", "null", "a", "a"],
            "zip": ["1", "02", "3", "4", "4"],
            "id": ["9007199254740993", None, "1", None, "9007199254740995"],
            "ratio": [1, 0.30000000000000004, 2, 1, 1],
            "late": ["1.10", None, "x", "2", "2"],
            "count": [1, None, 2, 3, 3],
            "flag": [True, None, False, True, True],
        }.items()
    )


@pytest.mark.parametrize("rows", ["1,2,3\n4,5,6\n", "1,2\n4,5,6\n", "1,2\n1,2\n4,5,6\n1,2\n"])
def test_a_csv_row_with_too_many_cells_is_never_cut_or_shifted(project, rows):
    write(project / "raw/a.csv", "a,b\n" + rows)
    with pytest.raises(BuildError, match=r"Cannot read raw/a.csv: .*(does not match|saw 3)"):
        build(project, "csv", chunksize=2)


def hub_dataset(names=("cat", "dog")):
    features = {"photo": datasets.Image(), "pet": datasets.ClassLabel(names=list(names))}
    features["grid"] = datasets.Array2D((1, 2), "int8")
    cells = {"photo": [{"bytes": image(0)}], "pet": [1], "grid": [[[1, 2]]]}
    return datasets.Dataset.from_dict(cells, datasets.Features(features))


@pytest.mark.parametrize("builder", ["arrow", "parquet"])
def test_saved_datasets_keep_images_and_class_names(project, builder):
    def save(name, *names):
        if builder == "arrow":
            hub_dataset(*names).save_to_disk(project / f"raw/{name}")
        else:
            (project / f"raw/{name}").mkdir(parents=True)
            hub_dataset(*names).to_parquet(project / f"raw/{name}/data.parquet")

    save("a")
    train = build(project, builder, f"raw/*/*.{builder}")
    assert (train.features["pet"].names, train[0]["photo"].size) == (["cat", "dog"], (24, 16))
    assert train[0]["grid"] == [[1, 2]]
    save("b", ["dog", "cat"])
    with pytest.raises(BuildError, match=r"'dog'] in raw/a/.* 'cat'] in raw/b/"):
        project.build()


def test_audio_is_no_image_and_an_image_that_is_only_a_path_is_rejected(project):
    files = pa.array([{"bytes": b"RIFF", "path": "a.wav"}] * 2)
    photos = pa.array([{"bytes": image(0), "path": None}, {"bytes": None, "path": "a.jpg"}])
    features = {"sound": {"_type": "Audio"}, "photo": {"_type": "Image"}}
    metadata = {"huggingface": json.dumps({"info": {"features": features}})}
    table = pa.table({"sound": files, "photo": photos}, metadata=metadata)
    with pa.ipc.new_stream(str(write(project / "raw/a.arrow", "")), table.schema) as writer:
        writer.write_table(table)
    project.configure(max_rejected=1)
    train = build(project, "arrow")
    assert train.features["sound"] == datasets.Audio()
    assert train.data["sound"].to_pylist() == files[:1].to_pylist()
    assert [row["position"] for row in project.dropped()] == [1]


@pytest.mark.parametrize(
    ("builder", "options", "message"),
    [
        ("pandas", {}, "'pandas' unpickles its input"),
        ("webdataset", {}, "Use `format: tar`"),
        ("jsn", {}, "Did you mean 'json'"),
        ("csv", {"seperator": ";"}, "source.options.seperator: the loader 'csv' has no such"),
        ("csv", {"data_files": "other.csv"}, "has no such option"),
        ("csv", {"on_bad_lines": "skip"}, "would drop rows without an account"),
        ("text", {"sample_by": "lines"}, "Did you mean 'line'"),
        ("text", {"encoding": "utf-9"}, "is not an encoding"),
        ("json", {"feild": "data"}, "Did you mean 'field'"),
        ("json", {"field": "dta"}, "Cannot read raw/a: it has no field 'dta'. Did you mean 'data'"),
        ("arrow", {}, "Cannot read raw/a: the loader 'arrow' fails on it"),
    ],
)
def test_mistakes(project, builder, options, message):
    write(project / "raw/a", '{"data": []}')
    with pytest.raises(BuildError, match=message):
        build(project, builder, **options)


@pytest.mark.slow
def test_snakemake_leaves_no_cache_and_no_temporary_file(project, tmp_path_factory):
    home, scratch = tmp_path_factory.mktemp("home"), tmp_path_factory.mktemp("scratch")
    write(project / "raw/1.txt.gz", gzip.compress(b"one\n"))
    write(project / "raw/2.txt", b"\xff")
    configure(project, "text").configure(on_bad_file="skip")
    project.snakemake(env=os.environ | {"HF_HOME": str(home), "TMPDIR": str(scratch)})
    assert project.counts() == {"read": 1, "written": 1}
    assert project.manifest()["inputs"][1]["skipped"].endswith("fails on it")
    assert "UnicodeDecodeError" in (project.cache() / "full-report.html").read_text()
    assert [*home.iterdir(), *scratch.glob("tmp*/*")] == []
