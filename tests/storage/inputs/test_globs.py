"""Which files a config names, and what they are called."""

import glob
import os
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from shardwright.config.load import load_config
from shardwright.storage.inputs.globs import natural
from shardwright.storage.inputs.listing import list_inputs
from shardwright.util.errors import BuildError
from shardwright.util.globs import with_fields
from support.inputs import write

TREE = ["1.zip", "a/2.zip", "a/b/3.zip", "a/b/c.txt", "ab/4.zip", ".hid/5.zip", "a/.6.zip"]


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def make(*paths):
    for path in paths:
        write(Path(path), b"")


def inputs(files, **source):
    dataset = {
        "source": {"format": "zip", "files": files, **source},
        "output": {"format": "webdataset"},
    }
    config = load_config({"datasets": {"data": dataset}})
    return list_inputs(config, "data", Path("work/data")).inputs


def names(files, **source):
    return [item.name for item in inputs(files, **source)]


def test_natural_order():
    ordered = ["0.zip", "02.zip", "2.zip", "10.zip", "a2/9.zip", "a2/10.zip", "a10/1.zip", "b.zip"]
    make(*(f"raw/{name}" for name in reversed(ordered)))
    assert names("raw/**/*.zip") == ordered


@given(st.lists(st.integers(0, 10**30)), st.text("ab-./", max_size=2))
def test_numbers_sort_by_value(numbers, around):
    spelt = [f"{around}{number}{around}" for number in sorted(numbers)]
    assert sorted(sorted(spelt), key=natural) == spelt


@pytest.mark.parametrize(
    "pattern",
    ["*", "**", "**/*.zip", "*/*.zip", "a*/**/?.zip", "**/b/*", "**/**/[13].zip", ".*/*", "*/.*"],
)
def test_a_glob_matches_what_the_standard_library_does(pattern):
    make(*(f"raw/{name}" for name in TREE))
    found = set(glob.glob(pattern, root_dir="raw", recursive=True))
    assert set(names(f"raw/{pattern}")) == found & set(TREE)


def test_a_folder_a_file_and_spellings_of_a_path(tmp_path, monkeypatch):
    make("raw/1.zip", "raw/a/2.zip", "top.zip")
    monkeypatch.setenv("HOME", str(tmp_path))
    for folder in ("raw", "raw/", "./raw", "~/raw", "raw/a/..", str(tmp_path / "raw")):
        assert names(folder) == ["1.zip", "a/2.zip"]
    assert names("raw/a/2.zip") == ["2.zip"]
    assert names("*.zip") == ["top.zip"]


def test_several_globs_put_the_folder_before_each_name():
    make("x/old/1.zip", "x/new/1.zip", "y/new/1.zip")
    assert names(["x/old/*.zip", "x/new/*.zip"]) == ["new/1.zip", "old/1.zip"]
    assert names(["x/old", "x/new", "y/new"]) == ["old/1.zip", "x/new/1.zip", "y/new/1.zip"]


def test_a_file_that_two_globs_match_is_one_input(tmp_path):
    make("raw/1.zip", "raw/2.zip")
    assert [item.path for item in inputs(["raw/*", str(tmp_path / "raw/1.zip")])] == [
        "raw/1.zip",
        "raw/2.zip",
    ]


@pytest.mark.parametrize(
    ("exclude", "gone"),
    [
        ("2.zip", ["a/2.zip"]),
        ("*.txt", ["a/b/c.txt"]),
        ("raw/a/*.zip", ["a/2.zip"]),
        ("./raw/1.zip", ["1.zip"]),
        ("a/**/*.zip", ["a/2.zip", "a/b/3.zip"]),
        ("a/**.zip", ["a/2.zip", "a/b/3.zip"]),
        ("b", ["a/b/3.zip", "a/b/c.txt"]),
        ("**/b/**", ["a/b/3.zip", "a/b/c.txt"]),
        (["[!234].zip", "ab/"], ["1.zip", "ab/4.zip"]),
        (["r*.zip", "a*.zip", "raw"], []),
    ],
)
def test_exclude(exclude, gone):
    make(*(f"raw/{name}" for name in TREE))
    assert [name for name in names("raw") if name not in names("raw", exclude=exclude)] == gone


@pytest.mark.parametrize(
    ("pattern", "key", "label"),
    [
        ("**/{label}/*", "cat/1.jpg", "cat"),
        ("**/{label}/*", "a/b/cat/1.jpg", "cat"),
        ("{label}/**", "cat/a/1.jpg", "cat"),
        ("{label}/*", "cat/a/1.jpg", None),
        ("*{label}/*", "c/1.jpg", "c"),
        ("[{label}] *", "[cat] 1.jpg", "cat"),
        ("{label}.[0-9]*", "a\nb.1.jpg", "a\nb"),
    ],
)
def test_fields_among_wildcards(pattern, key, label):
    found = with_fields(pattern).fullmatch(key)
    assert (found and found["label"]) == label


def test_limit_files_applies_to_each_split_after_exclude():
    make(*(f"{split}/{number}.zip" for split in "ab" for number in (1, 2, 3, 10)))
    found = inputs({"test": "b/*", "train": "a/*"}, limit_files=2, exclude="a/1.zip")
    assert [(item.split, item.name) for item in found] == [
        ("test", "1.zip"),
        ("test", "2.zip"),
        ("train", "2.zip"),
        ("train", "3.zip"),
    ]


@pytest.mark.parametrize("odd", ["a b", "[old]", "{x}", "$(x)'\"", "é猫", "*", "a\nb", "-x"])
def test_odd_characters(odd):
    make(f"{odd}/{odd}.zip", f"{odd}/other.zip")
    assert f"{odd}.zip" in names(f"{odd}/*.zip")
    assert names(f"{odd}/{odd}.zip") == [f"{odd}.zip"]
    if odd != "*":
        assert names(odd, exclude=f"{odd}.zip") == ["other.zip"]


def test_links_are_followed_but_not_in_circles():
    make("raw/a/1.zip", "elsewhere/2.zip")
    os.symlink("../elsewhere", "raw/more")
    os.symlink("..", "raw/a/up")
    os.symlink("../raw", "elsewhere/back")
    assert names("raw") == ["a/1.zip", "more/2.zip"]


def test_a_broken_link_is_an_error_unless_excluded():
    make("raw/1.zip")
    os.symlink("gone", "raw/2.zip")
    with pytest.raises(BuildError, match=r"raw/2\.zip is a broken link"):
        names("raw")
    assert names("raw", exclude="2.zip") == ["1.zip"]


def test_a_folder_that_cannot_be_listed_is_an_error(monkeypatch):
    def scandir(path, real=os.scandir):  # permissions do not bind root
        if "locked" in path:
            raise PermissionError(13, "Permission denied")
        return real(path)

    make("raw/1.zip", "raw/locked/2.zip")
    monkeypatch.setattr(os, "scandir", scandir)
    with pytest.raises(BuildError, match="Cannot list raw/locked/: Permission denied"):
        names("raw")
    assert names("raw/*.zip") == ["1.zip"]


@pytest.mark.parametrize(
    ("files", "exclude", "message"),
    [
        ("raw/*.tar", [], r"'raw/\*\.tar' matches no file\. \S+raw holds 1\.zip\."),
        (["raw/*", "rwa/*"], [], r"'rwa/\*' matches no file\. There is no folder"),
        ("raw", ["*"], "`exclude` leaves no file"),
        ("results/data/*.zip", [], "lies in .*, which this dataset writes"),
    ],
)
def test_mistakes(files, exclude, message):
    make("raw/1.zip", "results/data/2.zip")
    with pytest.raises(BuildError, match=message):
        names(files, exclude=exclude)


@pytest.mark.parametrize("files", ["out", "out/**", "out/**/*"])
def test_what_spark_and_dask_leave_beside_their_data_is_no_input(files):
    data = ["_metadata.parquet", "_x=1/part-0.parquet", "part-0.parquet"]
    markers = ["_metadata", "_common_metadata", "_SUCCESS", "._SUCCESS.crc", ".part-0.parquet.crc"]
    markers += ["_started_12", "_committed_12", "_x=1/_SUCCESS", "_x=1_$folder$"]
    markers += ["_temporary/0/part-1.parquet", "_spark_metadata/0"]
    make(*(f"out/{name}" for name in data + markers))
    assert names(files) == data
    assert names("out/_metadata") == ["_metadata"]
    assert names("out/**/_temporary/*/*") == ["_temporary/0/part-1.parquet"]
