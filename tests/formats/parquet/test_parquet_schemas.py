"""Parquet files that differ from each other, and those from the Hugging Face hub."""

import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from shardwright.util.errors import BuildError
from support.inputs import image, write, write_parquet

WAVE = b"RIFF\x24\0\0\0WAVEfmt " + bytes(28)
PICTURES = [image(n, "PNG") for n in range(3)]


def build(project, *files, output="webdataset", **dataset):
    for number, columns in enumerate(files):
        write_parquet(project / f"raw/{number}.parquet", columns)
    source = {"format": "parquet", "files": "raw/*.parquet"}
    project.configure(source=source, output={"format": output}, **dataset).build()


def rows(project):
    return [json.loads(sample["json"]) for sample in project.samples()]


def from_the_hub(columns, **features):
    metadata = {"huggingface": json.dumps({"info": {"features": features}})}
    return pa.table(columns).replace_schema_metadata(metadata)


def labels(*names):
    return {"_type": "ClassLabel", "names": names}


def files(*contents):
    return [{"bytes": data, "path": None} for data in contents]


@pytest.mark.parametrize("step", [1, -1])
def test_files_that_differ_only_in_storage_make_one_dataset(project, step):
    nothing = pa.array([None], pa.float64())
    tables = [
        {"n": pa.array([1], pa.int32()), "name": ["a"], "m": [{"x": 1, "y": []}]},
        {"m": [{"y": ["z"], "x": 2}], "name": pa.array(["b"]).dictionary_encode(), "n": [2**40]},
        {"N": pa.nulls(1), "name": nothing, "m": nothing},
        {"n": pa.array([], pa.string()), "name": pa.array([], pa.large_string())},
    ]
    build(project, *tables[::step])
    assert sorted(rows(project), key=lambda row: row["n"] or 0) == [
        {"n": None, "name": None, "m": None},
        {"n": 1, "name": "a", "m": {"x": 1, "y": []}},
        {"n": 2**40, "name": "b", "m": {"x": 2, "y": ["z"]}},
    ]


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        ([{"v": [None]}, {"v": [1]}, {"v": ["x"]}], r"int64 in .*1.parquet but string in .*2.parq"),
        ([{"v": files(PICTURES[0])}, {"v": files(WAVE)}], r"image in .*0.parquet but .*1.parquet"),
        ([{"v": [2**53 + 1]}, {"v": [0.5]}], r"0.parquet: its column 'v' does not fit float64"),
        (
            [from_the_hub({"v": [0]}, v=labels(*names)) for names in ("ab", "ba")],
            r"\['a', 'b'\] in .*0.parquet but labelled \['b', 'a'\] in .*1.parquet",
        ),
    ],
)
def test_a_real_conflict_names_the_files(project, tables, message):
    with pytest.raises(BuildError, match=message):
        build(project, *tables)


def test_a_conflict_in_a_column_that_is_left_out_is_none(project):
    build(project, {"v": [1], "n": [1]}, {"v": ["x"], "n": [2]}, steps=[{"select": ["n"]}])
    assert sorted(row["n"] for row in rows(project)) == [1, 2]


@pytest.mark.parametrize("kind", ["parquet", "csv", "jsonl"])
def test_a_file_may_bring_its_own_keys(project, kind):
    write_parquet(project / "a.parquet", {"__key__": ["007"], "n": [1]})
    write(project / "a.csv", "__key__,n\n007,1\n")
    write(project / "a.jsonl", '{"__key__": "007", "n": 1}')
    source = {"format": kind, "files": f"a.{kind}", "key_column": "__key__"}
    project.configure(source=source, output={"format": "webdataset"}).build()
    assert ([sample["__key__"] for sample in project.samples()], rows(project)) == (
        ["007"],
        [{"n": 1}],
    )


def test_partition_folders_become_columns(project):
    folders = [
        "lang=de/year=__HIVE_DEFAULT_PARTITION__/zip=10115",
        "lang=en/year=2020/zip=007",
        "lang=pt%2FBR/year=-3/zip=1",
    ]
    for number, folder in enumerate(folders):
        write_parquet(project / f"raw/{folder}/N=9/0.parquet", {"n": [number]})
    source = {"format": "parquet", "files": "raw"}
    project.configure(source=source, output={"format": "webdataset"}).build()
    assert sorted(rows(project), key=str) == [
        {"n": 0, "lang": "de", "year": None, "zip": "10115"},
        {"n": 1, "lang": "en", "year": 2020, "zip": "007"},
        {"n": 2, "lang": "pt/BR", "year": -3, "zip": "1"},
    ]
    assert project.manifest()["warnings"] == []
    write_parquet(project / "raw/lang=zu/year=1/zip=2/0.parquet", {"n": [3]})
    assert project.build().made["parts"] == 1
    project.configure(where="year > 0", steps=[{"select": ["lang", "year"]}]).build()
    assert sorted(tuple(row.values()) for row in rows(project)) == [("en", 2020), ("zu", 1)]


def hub_file():
    pictures = [*files(*PICTURES), {"bytes": None, "path": "/home/ann/gone.png"}]
    return from_the_hub(
        {"image": pictures, "label": [1, 0, 1, 0], "sound": files(*[WAVE] * 4)},
        image={"_type": "Image"},
        label=labels("cat", "dog"),
        sound={"_type": "Audio", "sampling_rate": 8000},
    )


def test_hub_images_become_members_and_a_bare_path_is_rejected(project):
    build(project, hub_file(), max_rejected=0.5)
    samples = project.samples()
    assert [(s["png"], s["cls"]) for s in samples] == list(
        zip(PICTURES, (b"1", b"0", b"1"), strict=True)
    )
    assert samples[0]["wav"] == WAVE
    assert project.counts() == {"read": 4, "written": 3, "rejected": 1}
    [dropped] = project.dropped()
    assert dropped["reason"] == "image not in the file: 'image' has only a path, to 'gone.png'"


def test_hub_images_go_to_lance(project):
    import lance

    build(project, hub_file(), output="lance", max_rejected=0.5)
    table = lance.dataset(project.result() / "train.lance").to_table()
    assert table["image"].to_pylist() == PICTURES
    assert table["sound"].to_pylist() == files(*[WAVE] * 3)


def test_features_written_by_datasets_carry_over(project):
    import datasets

    names = datasets.ClassLabel(names=["cat", "dog"])
    features = datasets.Features(
        image=datasets.Image(),
        views=datasets.List(datasets.Image()),
        label=names,
        tags=datasets.List(names),
    )
    row = {"image": files(PICTURES[0])[0], "views": files(*PICTURES), "label": 1, "tags": [1, 0]}
    datasets.Dataset.from_list([row], features).to_parquet(project / "hub.parquet")
    build(project, pq.read_table(project / "hub.parquet"), output="huggingface")
    built = datasets.load_from_disk(project.result())["train"]
    assert built.features == features
    assert built.data.to_pylist() == [row]


def test_audio_stays_audio(project):
    import datasets

    build(project, hub_file(), output="huggingface", max_rejected=0.5)
    built = datasets.load_from_disk(project.result())["train"]
    assert built.features["sound"] == datasets.Audio(sampling_rate=8000)
    assert built.data["sound"].to_pylist() == files(*[WAVE] * 3)


def test_audio_is_known_by_its_content_where_nothing_declares_it(project):
    build(project, {"a": files(WAVE), "b": files(PICTURES[0])})
    assert set(project.samples()[0]) == {"__key__", "wav", "png"}


def test_the_hubs_files_become_members_named_for_their_format(project):
    flac, pdf, audio = b"fLaC" + bytes(40), b"%PDF-1.4", {"_type": "Audio"}
    columns = {"speech": files(flac), "takes": [files(WAVE, WAVE)], "paper": files(pdf)}
    build(project, from_the_hub(columns, speech=audio, takes=[audio], paper={"_type": "Pdf"}))
    [sample] = project.samples()
    del sample["__key__"]
    assert sample == {"flac": flac, "0.wav": WAVE, "1.wav": WAVE, "pdf": pdf}


def test_every_file_gets_the_partitions_that_tell_several_globs_apart(project):
    folders = ["lang=en/year=2024", "lang=de/year=2024", "lang=de/year=2025"]
    for folder in folders:
        write_parquet(project / f"raw/{folder}/0.parquet", {"text": ["a"]})
    source = {"format": "parquet", "files": [f"raw/{folder}/*.parquet" for folder in folders]}
    project.configure(source=source, output={"format": "webdataset", "members": {"json": "*"}})
    project.build()
    found = [f"lang={row['lang']}/year={row['year']}" for row in rows(project)]
    assert sorted(found) == sorted(folders)
