"""Remote inputs, against an S3 server on loopback."""

import sys
from pathlib import Path

import fsspec
import pytest

from shardwright.storage.inputs.globs import find_files
from shardwright.storage.inputs.remote import download
from shardwright.util.errors import BuildError
from support.archives import by_key, configure, write_folder
from support.inputs import image, write_parquet, write_tsv, write_zip
from support.project import Project

pytestmark = pytest.mark.xdist_group("remote")


def found(pattern):
    return find_files([pattern], [], Path("work"), "source.files")


@pytest.mark.slow
def test_zips_and_their_table_give_the_bytes_that_local_copies_do(project, bucket, tmp_path):
    raw = tmp_path / "raw"
    for number in (2, 10):
        write_zip(raw / f"{number}.zip", {f"{number}.jpg": image(number)})
    write_tsv(raw / "t.tsv", ("file", "caption"), [("2.jpg", "two"), ("10.jpg", "ten")])
    bucket.mirror(raw)
    local = Project(tmp_path / "local")
    for where, place in ((local, raw), (project, f"{bucket.url}/raw")):
        configure(where, "zip", f"{place}/*.zip", table={"files": f"{place}/t.tsv", "key": "file"})
    local.build()
    assert project.snakemake().jobs["fetch"] == 3
    assert project.checksums() == local.checksums()

    bucket.mirror(raw)  # the same content again
    assert not project.build().jobs
    changed = write_zip(raw / "2.zip", {"2.jpg": image("other")})
    bucket.put("raw/2.zip", changed.read_bytes())
    made = project.build().made
    assert (made["downloads"], made["parts"]) == (1, 1)
    assert len(list((project / "work/data/downloads").iterdir())) == 3
    local.build()
    assert project.checksums() == local.checksums()


def test_a_remote_folder_finds_its_captions_in_few_jobs(project, bucket, tmp_path):
    files = {f"a b/{n}.{e}": c for n in range(6) for e, c in (("jpg", image(n)), ("txt", str(n)))}
    bucket.mirror(write_folder(tmp_path / "raw", files))
    outcome = configure(project, "folder", f"{bucket.url}/raw/*/*.jpg").build()
    assert outcome.jobs["fetch"] < outcome.made["downloads"] == 12
    assert by_key(project)["a b/3.jpg"] == {"jpg": image(3), "txt": b"3"}


def test_a_streamed_object_is_read_by_ranges_and_watched(project, bucket, tmp_path, monkeypatch):
    local = Project(tmp_path / "local")
    write_parquet(local / "raw/a.parquet", {"n": [1, 2, 3]})
    bucket.mirror(local / "raw")
    for where, place in ((local, "raw"), (project, f"{bucket.url}/raw")):
        source = {"format": "parquet", "files": f"{place}/*.parquet", "stream": True}
        outcome = where.configure(source=source, output={"format": "parquet"}).build()
    assert not outcome.jobs["fetch"]
    assert project.checksums() == local.checksums()

    store = fsspec.filesystem("s3")

    def cat_file(url, real=store.cat_file, **bounds):
        bucket.put("raw/b.parquet", b"shorter")
        return real(url, **bounds)

    bucket.put("raw/b.parquet", (local / "raw/a.parquet").read_bytes())
    monkeypatch.setattr(store, "cat_file", cat_file)
    with pytest.raises(BuildError, match=r"raw/b\.parquet was changed or removed"):
        project.configure(on_bad_file="skip").build()


def test_globs_are_as_on_a_disk(bucket, tmp_path):
    for key in ("d/", "d/10.zip", "d/2.zip", "d/.3.zip", "d/e/", "d/e/#4 [é].zip", "dd/entry.json"):
        bucket.put(key, b"" if key.endswith("/") else key.encode())
    for pattern, names in {
        "d/*.zip": ["2.zip", "10.zip"],
        "d": ["2.zip", "10.zip", "e/#4 [é].zip"],
        "d/e/#4 [é].zip": ["#4 [é].zip"],
        "d/2.zip": ["2.zip"],
        "*/e*": ["dd/entry.json"],
        "": ["d/2.zip", "d/10.zip", "d/e/#4 [é].zip", "dd/entry.json"],
    }.items():
        assert [file.name for file in found(f"{bucket.url}/{pattern}")] == names
    for file in found(bucket.url):
        download(file, tmp_path)
        assert (tmp_path / Path(file.path).name).read_text() == file.name
    assert not (tmp_path / "entry.json").exists()  # a cache entry has its own


@pytest.mark.parametrize("change", ["replaced", "removed"])
def test_an_object_that_changes_during_its_download(project, bucket, monkeypatch, change):
    store = fsspec.filesystem("s3")

    def get_file(url, path, real=store.get_file):
        real(url, path)
        if change == "replaced":
            bucket.put("a.zip", b"new")
        else:
            bucket.client.delete_object(Bucket=bucket.name, Key="a.zip")

    bucket.put("a.zip", b"old")
    monkeypatch.setattr(store, "get_file", get_file)
    with pytest.raises(BuildError, match=rf"{bucket.url}/a\.zip was changed or removed"):
        configure(project, "zip", f"{bucket.url}/*.zip").build()
    assert not list(project.folder.glob("work/data/downloads/*"))


def test_errors_name_the_url_and_not_the_copy(project, bucket):
    bucket.put("a.zip", b"no zip")
    with pytest.raises(BuildError, match=rf"Cannot read {bucket.url}/a\.zip: not a zip"):
        configure(project, "zip", bucket.url).build()
    with pytest.raises(BuildError, match="matches no file"):
        found(f"{bucket.url}/*.tar")
    with pytest.raises(BuildError, match=r"x/\*: it was not found\. Check the URL"):
        found(f"{bucket.url}x/*")
    with pytest.raises(BuildError, match="name the bucket in full"):
        found("s3://*/a.zip")


def test_missing_credentials(bucket, monkeypatch):
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    monkeypatch.setitem(fsspec.config.conf["s3"], "skip_instance_cache", True)
    with pytest.raises(BuildError, match=r"Unable to locate credentials\. .*AWS_PROFILE"):
        found(f"{bucket.url}/*.zip")


def test_an_archived_object_is_not_blamed_on_credentials(bucket, tmp_path):
    bucket.client.put_object(Bucket=bucket.name, Key="a.zip", Body=b"x", StorageClass="GLACIER")
    with pytest.raises(BuildError, match=r"a\.zip: .*It is archived\. Restore it"):
        download(*found(f"{bucket.url}/*.zip"), tmp_path)


def test_missing_s3fs(bucket, monkeypatch):
    monkeypatch.setitem(sys.modules, "s3fs", None)
    monkeypatch.delitem(sys.modules["fsspec.registry"]._registry, "s3", raising=False)
    with pytest.raises(BuildError, match=r"the package 's3fs'.*pip install '\.\[s3\]'"):
        found(f"{bucket.url}/*.zip")


def test_objects_that_pose_as_folders_and_keys_with_two_slashes(bucket, tmp_path):
    for key in ("d", "d/sub", "d/1.x", "d/sub/2.x", "d//3.x", "d/sub//4.x", "d//e/5.x"):
        bucket.put(key, key.encode() if "." in key else b"")
    for pattern in ("d", "d/", "d/**/*.x"):
        files = found(f"{bucket.url}/{pattern}")
        assert [file.name for file in files] == ["1.x", "3.x", "e/5.x", "sub/2.x", "sub/4.x"]
    for file in files:
        download(file, tmp_path)
        assert f"{bucket.url}/{(tmp_path / Path(file.path).name).read_text()}" == file.url
    bucket.put("d/3.x", b"a rival")
    with pytest.raises(BuildError, match="would have one name"):
        found(f"{bucket.url}/d")


def test_a_store_that_lists_a_folder_within_itself():
    class Cloud(fsspec.AbstractFileSystem):
        protocol = "cloud"

        def ls(self, path, **options):
            assert path == "cloud://b/d"
            file = {"name": "b/d/a.zip", "size": 9, "type": "file", "md5Hash": "x"}
            return [{"name": "b/d", "size": 0, "type": "directory"}, file]

    fsspec.register_implementation("cloud", Cloud)
    assert [file.name for file in found("cloud://b/d/**/*.zip")] == ["a.zip"]
