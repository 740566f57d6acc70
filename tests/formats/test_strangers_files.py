"""Files as other programs write them, in one build by the real command."""

import base64
import contextlib
import csv
import datetime
import io
import json
import lzma
import os
import subprocess

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyarrow.parquet import encryption

from shardwright.cli.scaffold.sources import find_sources
from shardwright.util.errors import BuildError
from support.archives import by_key
from support.inputs import image, write, write_zip
from support.project import BIN, Project

pytestmark = pytest.mark.xdist_group("strangers")

FAR = [datetime.datetime(9999, 12, 31), datetime.datetime(1, 1, 1)]
CALLS = [{"arguments": {"days": 2}}, {"arguments": {"days": 0.5, "city": "Oslo"}}, {}]
BOOK = "Well, and so it went on\n" * 200_000
LATIN = os.fsdecode(b"caf\xe9")


class PlainKeys(encryption.KmsClient):
    def wrap_key(self, key, name):
        return base64.b64encode(key).decode()


def write_encrypted(path, table):
    columns = encryption.EncryptionConfiguration(
        "footer", column_keys={"key": table.column_names}, plaintext_footer=True
    )
    factory = encryption.CryptoFactory(lambda config: PlainKeys())
    keys = factory.file_encryption_properties(encryption.KmsConnectionConfig(), columns)
    pq.write_table(table, path, encryption_properties=keys)


def parquet_bytes(table, **options):
    pq.write_table(table, file := io.BytesIO(), **options)
    return file.getvalue()


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("strangers"))
    raw = project / "raw"

    times = pa.table({"until": FAR})
    spark = parquet_bytes(times, use_deprecated_int96_timestamps=True, store_schema=False)
    write(raw / f"times/{LATIN}.parquet", spark)
    write_encrypted(raw / "times/secret.parquet", times)

    named = pd.DataFrame({"id": [100, 102], "n": [1, 2]}).set_index(
        pd.RangeIndex(7, 11, 2, name="at")
    )
    write(raw / "frames/a.parquet", named.to_parquet())
    write(raw / "frames/b.parquet", named.set_axis(["x.jpg", "y.jpg"]).to_parquet())

    chat = "".join(json.dumps({"call": call}) + "\n" for call in CALLS)
    write(raw / f"chat/{LATIN}.jsonl.zst", pa.compress(chat.encode(), "zstd", asbytes=True))

    csv.writer(books := io.StringIO()).writerows([("title", "body"), ("é", BOOK), ("b", "end")])
    write(raw / "books/a.csv", books.getvalue().encode("cp1252"))

    pets = write_zip(raw / "pets/a.zip", {"QQQQ.jpg": image(1)})
    write(pets, pets.read_bytes().replace(b"QQQQ", "小狗".encode("gbk")))

    write(raw / f"loose/{LATIN}/{LATIN}.jpg", image(2))
    write(raw / f"loose/{LATIN}/{LATIN}.txt", "one")
    write(raw / f"loose/{LATIN}/empty{LATIN}.jpg", "")
    os.link(write(project / "pack/0.txt", "same"), project / "pack/1.txt")
    subprocess.run(
        ["tar", "-cf", raw / "linked.tar", "0.txt", "1.txt"], cwd=project / "pack", check=True
    )

    write(raw / "mixed.json", json.dumps([{"v": 1}, {"v": "x"}]))

    sources = {
        "times": {"format": "parquet"},
        "frames": {"format": "parquet"},
        "chat": {"format": "jsonl"},
        "books": {"format": "csv"},
        "pets": {"format": "zip", "encoding": "gbk"},
        "loose": {"format": "folder"},
        "linked": {"format": "tar", "files": "raw/linked.tar"},
        "mixed": {
            "format": "datasets",
            "builder": "json",
            "files": "raw/*.json",
            "text_columns": "v",
        },
    }
    for name, source in sources.items():
        lenient = {"on_bad_file": "skip", "max_rejected": 1}
        source = {"files": f"raw/{name}"} | source
        project.configure(name, source=source, output={"format": "webdataset"}, **lenient)
    project.save()
    done = subprocess.run(
        [BIN / "shardwright", "build", "--cores", "2"], cwd=project.folder, capture_output=True
    )
    assert done.returncode == 0, done.stderr.decode()
    return project


def records(project, name):
    return [json.loads(sample["json"]) for sample in project.samples(name)]


def test_far_times_stay_and_an_encrypted_file_is_skipped_by_name(built):
    assert [row["until"][:10] for row in records(built, "times")] == ["9999-12-31", "0001-01-01"]
    assert "encrypted columns" in built.manifest("times")["inputs"][1]["skipped"]


def test_the_index_of_pandas_is_kept(built):
    rows = records(built, "frames")
    indexes = {(row["id"], row["at"], row["__index_level_0__"]) for row in rows}
    assert indexes == {(100, 7, None), (102, 9, None), (100, None, "x.jpg"), (102, None, "y.jpg")}


def test_free_form_json_in_zstd_comes_out_as_written(built):
    assert repr([row["call"] for row in records(built, "chat")]) == repr(CALLS)


def test_a_cell_of_several_blocks_is_whole_and_its_encoding_is_told(built):
    assert records(built, "books") == [{"title": "é", "body": BOOK}, {"title": "b", "body": "end"}]
    assert (
        "1 file is not UTF-8 and was read as Windows-1252" in built.manifest("books")["warnings"][0]
    )


def test_names_that_are_not_utf8(built):
    assert list(by_key(built, name="pets")) == ["a.zip/小狗.jpg"]
    assert by_key(built, name="loose") == {r"caf\xe9/caf\xe9.jpg": {"jpg": image(2), "txt": b"one"}}
    assert built.counts("loose") == {"read": 2, "written": 1, "rejected": 1}


def test_a_hard_link_is_a_sample(built):
    assert [sample["txt"] for sample in built.samples("linked")] == [b"same", b"same"]


def test_the_cure_for_mixed_types_works(built):
    assert records(built, "mixed") == [{"v": "1"}, {"v": "x"}]


def test_init_knows_compressed_files_and_any_name(project):
    write(project / f"raw/chat/{LATIN}.jsonl.zst", pa.compress(b'{"a": 7}\n', "zstd", asbytes=True))
    write(project / f"raw/{LATIN}/1.jpg", image(1))
    with contextlib.chdir(project.folder):
        assert {name: own.source for name, own in find_sources(["raw"]).readings.items()} == {
            "caf": {"format": "folder", "files": "raw/caf?/**"},
            "chat": {"format": "jsonl", "files": "raw/chat/*.jsonl.zst"},
        }


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("b.jsonl.gz", b"", "it has 0 bytes"),
        ("b.jsonl.lz4", pa.compress(b"{}\n", "lz4", asbytes=True), "with lz4. Unpack it"),
        ("b.jsonl.lzma", lzma.compress(b"{}\n", lzma.FORMAT_ALONE), "with lzma. Unpack it"),
    ],
)
def test_a_packed_file_that_cannot_be_read_is_named_for_what_it_is(project, name, content, message):
    write(project / "raw/a.jsonl", '{"n": 1}\n')
    write(project / "raw" / name, content)
    project.configure(source={"format": "jsonl", "files": "raw/*"}, output={"format": "parquet"})
    with pytest.raises(BuildError, match=message):
        project.build()


def test_an_empty_input_is_warned_of(project):
    write(project / "raw/a.jsonl", '{"n": 1}\n')
    write(project / "raw/b.jsonl", "")
    project.configure(source={"format": "jsonl", "files": "raw/*"}, output={"format": "parquet"})
    project.build()
    assert project.manifest()["warnings"] == ["1 input has 0 bytes, like b.jsonl."]
