"""`source.table`: which row a member gets, and what is said of the others."""

import gzip
import json
import unicodedata

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shardwright.index.join import match
from shardwright.index.join.slices import slice_digest
from shardwright.util.errors import BuildError
from support.inputs import image, write, write_parquet, write_tsv, write_zip


def matched(keys, paths):
    chunks = [pa.array(paths[:1], pa.string()), pa.array(paths[1:], pa.string())]
    return match.match_members(pa.array(keys, pa.large_string()), chunks)


@pytest.mark.parametrize(
    ("keys", "paths", "rows"),
    [
        (["1.jpg", "a/1.jpg"], ["x/a/1.jpg", "b/1.jpg", "1.jpg", "xa/1.jpg"], [1, 0, 0, 0]),
        (["1.jpg", "a/2.jpg"], ["11.jpg", "2.jpg"], [-1, -1]),
        (["a/1.png", "1.jpg"], ["a/1.jpg"], [1]),
        (["1", "a/1.png"], ["a/1.jpg", "b/1.webp"], [1, 0]),
        (["22.05", "22.06.png", "22"], ["22.05.png", "22.06.png", "22.07.png"], [0, 1, -1]),
        (["IMG.jpg", "img.JPG"], ["IMG.JPG"], [0]),
        (["a\\1.jpg", "b/2.jpg"], ["a/1.jpg", "b\\2.jpg"], [0, 1]),
        (["./3.jpg", "4.jpg ", "/5.jpg"], ["3.jpg", "4.jpg", "5.jpg"], [0, 1, 2]),
        (["é.jpg", unicodedata.normalize("NFD", "ü.jpg")], ["e\u0301.jpg", "ü.jpg"], [0, 1]),
        (["7", "007"], ["007.jpg", "7.jpg", "07.jpg"], [1, 0, -1]),
        ([None, ""], [".jpg", "a.jpg"], [-1, -1]),
        (["1.jpg", "2.gif"], ["1.png", "1.jpg", "2.png", "2.jpg"], [-1, 0, -1, -1]),
        ([], ["a.jpg"], [-1]),
        (["a.jpg"], [], []),
    ],
)
def test_a_member_takes_the_longest_ending(keys, paths, rows):
    assert matched(keys, paths).rows.tolist() == rows


def test_repeated_and_unused_rows_are_told_apart():
    found = matched(["b.jpg", "a.jpg", "./a.jpg", "b.jpg", "", None], ["a.jpg"])
    assert (found.rows.tolist(), found.repeated.tolist()) == ([1], [2, 3])
    assert found.unused.tolist() == [0, 4, 5]


def by_the_rule(keys, paths):
    def bare(name):
        return name.removesuffix(".jpg").removesuffix(".png")

    def find(path, form):
        parts, formed = form(path).split("/"), list(map(form, keys))
        endings = ("/".join(parts[start:]) for start in range(len(parts)))
        return next((formed.index(ending) for ending in endings if ending in formed), -1)

    exact = [find(path, str) for path in paths]
    claims = [find(path, bare) if row < 0 else row for row, path in zip(exact, paths, strict=True)]
    lent = [row >= 0 and keys[row] != bare(keys[row]) and claims.count(row) > 1 for row in claims]
    return [sure if no else row for sure, row, no in zip(exact, claims, lent, strict=True)]


NAMES = st.lists(st.from_regex(r"([ab]{1,2}/){0,2}[ab](\.1)?(\.jpg|\.png)?", fullmatch=True))


@settings(max_examples=40)
@given(NAMES, NAMES)
def test_matching_follows_the_rule(keys, paths):
    assert matched(keys, paths).rows.tolist() == by_the_rule(keys, paths)


def test_slices_with_other_values_have_other_digests():
    columns = [["ab", ""], ["a", "b"], ["ab", None], [None, "ab"], [None, None], ["ab"], []]
    digests = [slice_digest(pa.record_batch({"c": pa.array(c, pa.string())})) for c in columns]
    assert len(set(digests)) == len(columns)
    assert slice_digest(pa.record_batch({"c": ["x", "a", "b"]})[1:]) == digests[1]


def build(project, members, key="file", stored="*", **table):
    """Each member's JSON, by its path."""
    write_zip(project / "raw/a.zip", {name: image(name) for name in members})
    table = {"files": "tables/*", "key": key, **table}
    project.configure(
        source={"format": "zip", "files": "raw/*.zip", "table": table},
        output={"format": "webdataset", "members": {"jpg": "image", "json": stored}},
        max_rejected=1,
    ).build()
    names = {image(name): name for name in members}
    return {names[sample["jpg"]]: json.loads(sample["json"]) for sample in project.samples()}


def warnings(project):
    return "\n".join(project.manifest()["warnings"])


def test_awkward_names_find_their_rows(project):
    members = ["22.05.png", "22.06.png", "a/1.jpg", "b/1.jpg", "IMG.JPG", "e\u0301.jpg", "c\\2.jpg"]
    keys = ["22.05.png", "22.06", "a/1.jpg", "b\\1.jpg", "IMG.jpg", "é.jpg", "c/2.jpg"]
    rows = [(key, f'"{n} NA') for n, key in enumerate([*keys, "IMG.jpg", "gone.jpg"])]
    write_tsv(project / "tables/t.tsv", ("File ", "Caption"), rows)
    write_zip(project / "raw/empty.zip", {})
    built = build(project, [*members, "extra.jpg"], stored=["caption"])
    assert built == {name: {"caption": f'"{n} NA'} for n, name in enumerate(members)}
    assert [row["reason"][:12] for row in project.dropped()] == ["no table row"]
    assert "1 table row has no image, such as 'gone.jpg'" in warnings(project)
    assert "1 table row repeats a key, such as 'IMG.jpg'" in warnings(project)


def test_files_of_any_format_make_one_table(project):
    write(project / "tables/1.csv", "sep=;\r\nScore;ID\r\n1;007\r\n".encode("utf-16"))
    write(project / "tables/2.gz", gzip.compress(b'{"id": 8, "score": 2, "tags": ["x"]}\n'))
    write_parquet(project / "tables/3.bin", {"id": pa.array([9, 8], pa.int16()), "score": [0.5, 9]})
    write(project / "tables/4.tsv", "id\tscore\n")
    write(project / "tables/5.tsv", "")
    assert build(project, ["007.jpg", "8.jpg", "9.jpg"], key="id") == {
        "007.jpg": {"id": "007", "score": 1.0, "tags": None},
        "8.jpg": {"id": "8", "score": 2.0, "tags": ["x"]},
        "9.jpg": {"id": "9", "score": 0.5, "tags": None},
    }


@pytest.mark.parametrize("key", ["image", "__key__"])
def test_a_key_column_may_have_a_name_that_is_taken(project, key):
    write(project / "tables/t.csv", f"{key},n\na.jpg,1\n")
    assert build(project, ["a.jpg"], key=key) == {"a.jpg": {f"table_{key}": "a.jpg", "n": 1}}
    assert build(project, ["a.jpg"], key=key, stored=["n"]) == {"a.jpg": {"n": 1}}


def test_a_bad_row_is_never_lost_silently(project):
    write(project / "tables/t.csv", "file,caption\na.jpg,x\nb.jpg,red, ripe\n")
    with pytest.raises(BuildError, match=r"t.csv: wrong number of cells: line 3 .*on_bad_row"):
        build(project, ["a.jpg", "b.jpg"])
    built = build(project, ["a.jpg", "b.jpg"], on_bad_row="skip", unmatched="filter")
    assert list(built) == ["a.jpg"]
    assert project.counts() == {"read": 2, "written": 1, "filtered": 1}
    assert "1 bad row was skipped, the first in t.csv" in warnings(project)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"t.csv": "filename,n\na.jpg,1\n"}, "no column 'file'. Did you mean 'filename'"),
        ({"t.jsonl": '{"name": "a.jpg"}\n'}, "t.jsonl has no column 'file'"),
        ({"t.csv": ""}, "t.csv is empty"),
        ({"t.csv": "file,n\n"}, "no table row"),
        ({"t.parquet": {"file": [1.5]}}, "'file' is float64"),
        ({"t.tsv": 'file\tc\na.jpg\t"x\nb.jpg\ty"\n'}, "t.tsv: line 2 .*quoting"),
        ({"1.csv": "file,n\na,x\n", "2.parquet": {"file": ["b"], "n": [1]}}, "1.csv but .*2.parq"),
    ],
)
def test_an_unusable_table_is_explained(project, files, message):
    for name, content in files.items():
        (write_parquet if isinstance(content, dict) else write)(project / "tables" / name, content)
    with pytest.raises(BuildError, match=message):
        build(project, ["a.jpg"])


def test_an_edit_converts_only_the_zip_that_it_touches(project):
    write_zip(project / "raw/b.zip", {"b.jpg": image("b.jpg")})
    write(project / "tables/t.csv", "file,caption\na.jpg,x\nb.jpg,y\n")
    source = {"format": "zip", "files": "raw/*.zip", "table": {"files": "tables/*", "key": "file"}}
    write_zip(project / "raw/a.zip", {"a.jpg": image("a.jpg")})
    project.configure(source=source, output={"format": "webdataset"}).build()
    write(project / "tables/t.csv", "file;caption\nc.jpg;z\nb.jpg;new\na.jpg;x\n")
    assert project.build().made["parts"] == 1
    assert sorted(sample["txt"] for sample in project.samples()) == [b"new", b"x"]


def test_equal_keys_in_two_splits_need_a_table_each(project):
    splits = ("train", "test")
    for split in splits:
        write_zip(project / f"{split}.zip", {"0.jpg": image(split)})
        write(project / f"{split}.csv", f"file,caption\n0.jpg,from {split}\n")
    table = {"files": "*.csv", "key": "file"}
    source = {"format": "zip", "files": {split: f"{split}.zip" for split in splits}, "table": table}
    project.configure(source=source, output={"format": "webdataset"})
    with pytest.raises(BuildError, match=r"'0.jpg' is a key in test.csv and in train.csv"):
        project.build()
    table["files"] = {split: f"{split}.csv" for split in splits}
    project.build()
    assert [project.samples(split=s)[0]["txt"] for s in splits] == [b"from train", b"from test"]


def test_a_first_row_that_is_one_of_a_series_is_no_header(project):
    write(project / "a.csv", "".join(f"LJ-{n}|Hello {'there ' * n}\n" for n in range(4)))
    project.configure(source={"format": "csv", "files": "a.csv"}, output={"format": "webdataset"})
    with pytest.raises(BuildError, match="line 1 looks like data"):
        project.build()
