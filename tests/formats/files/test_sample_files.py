"""What `zip` and `folder` share: images, same-named files, class folders and tables."""

import codecs
import json
import unicodedata

import pytest

from shardwright.core.ledger import Ledger
from shardwright.formats.files.members import BadMember
from shardwright.formats.files.sidecars import decode_text
from shardwright.util.errors import BuildError
from support.archives import by_key, configure, reasons, write_folder
from support.inputs import image, write_tsv, write_zip

CAPTIONED = {"jpg": "image", "txt": "caption"}


@pytest.fixture(params=["zip", "folder"])
def build(request, project):
    """Builds from these files, and gives the written samples by their image's path."""

    def build(files, members=None, **source):
        if request.param == "zip":
            write_zip(project / "raw/a.zip", files)
        else:
            write_folder(project / "raw", files)
        configure(project, request.param, "raw", members, **source).build()
        return {key.removeprefix("a.zip/"): sample for key, sample in by_key(project).items()}

    return build


def photos(*names):
    return {name: image(name) for name in names}


def dropped(project):
    return {key.removeprefix("a.zip/"): reason for key, reason in reasons(project).items()}


def test_awkward_names_are_distinct_samples_that_find_their_captions(project, build):
    composed, decomposed = (unicodedata.normalize(form, "café") for form in ("NFC", "NFD"))
    captions = {
        "22.05.jpg": "22.05.txt",
        "22.06.jpg": "22.06.txt",
        "a/1.jpg": "a/1.txt",
        "b/1.jpg": "b/1.txt",
        "IMG.JPG": "IMG.TXT",
        f"{decomposed}.jpg": f"{composed}.txt",
        "whole name.jpeg": "whole name.jpeg.txt",
    }
    texts = {caption: f"of {name}" for name, caption in captions.items()}
    expected = {name: {"jpg": image(name), "txt": f"of {name}".encode()} for name in captions}
    assert build(photos(*captions) | texts) == expected
    assert project.manifest()["warnings"] == []


def test_awkward_names_find_their_table_rows(project, build):
    names = ["22.05.png", "22.06.png", "a/1.jpg", "b/1.jpg", "IMG.JPG", "e\u0301.jpg"]
    rows = [(unicodedata.normalize("NFC", name), f"of {name}") for name in names]
    write_tsv(project / "t.tsv", ("file", "caption"), rows)
    files = photos(*names, "stray.jpg") | {"IMG.txt": "ignored", "part.json": "{}"}
    samples = build(files, CAPTIONED, table={"files": "t.tsv", "key": "file"})
    assert samples == {name: {"jpg": image(name), "txt": f"of {name}".encode()} for name in names}
    assert dropped(project)["stray.jpg"].startswith("no table row")
    assert project.manifest()["warnings"] == []


def test_what_is_no_image_is_rejected_with_its_reason(project, build):
    bad = {"empty.jpg": b"", "page.jpg": b"<!DOCTYPE html><p>404", "cut.jpg": image(1)[:-200]}
    assert list(build(photos("good.jpg") | bad)) == ["good.jpg"]
    found = dropped(project)
    assert "empty" in found["empty.jpg"]
    assert "a web page" in found["page.jpg"]
    assert "cut short" in found["cut.jpg"]


def test_junk_is_silent_and_other_files_are_counted(project, build):
    junk = ["__MACOSX/a/1.jpg", "._1.jpg", ".DS_Store", "Thumbs.db", ".ipynb_checkpoints/1.jpg"]
    others = ["2.heic", "3.HEIC", "4.wav", "LICENSE", "notes.txt"]
    assert list(build(photos("1.jpg", *junk, *others))) == ["1.jpg"]
    assert project.counts() == {"read": 1, "written": 1}
    assert sorted(project.manifest()["warnings"]) == [
        "1 .txt file was passed over: no image has the same name.",
        "1 .wav file was passed over: it is not in a known image format.",
        "1 file without a usual extension was passed over: it is not in a known image format.",
        "2 .heic files were passed over: they are not in a known image format.",
    ]


def test_a_missing_or_broken_caption_is_accounted_for(project, build):
    files = photos("1.jpg", "2.jpg", "3.jpg") | {
        "1.txt": "one",
        "3.txt": "кошка на окне".encode("cp1251"),
    }
    assert list(build(files)) == ["1.jpg"]
    assert dropped(project)["2.jpg"] == "null in column 'caption'"
    assert dropped(project)["3.jpg"].endswith("Set `encoding` ('3.txt')")
    assert project.manifest()["warnings"] == ["1 image has no .txt file."]
    assert build(files, encoding="cp1251")["3.jpg"]["txt"].decode() == "кошка на окне"
    assert len(build(files, {"jpg": "image"})) == 3


@pytest.mark.parametrize("ending", ["", "\n", "\r\n", "\n\n"])
@pytest.mark.parametrize(
    ("mark", "encoding"),
    [
        (b"", "utf-8"),
        (codecs.BOM_UTF8, "utf-8"),
        (codecs.BOM_UTF16_LE, "utf-16-le"),
        (codecs.BOM_UTF16_BE, "utf-16-be"),
        (b"", "utf-16-le"),
        (b"", "utf-16-be"),
        (b"", "cp1252"),
    ],
)
def test_captions_as_editors_save_them(mark, encoding, ending):
    saved = mark + f"“Café” à 5 €\r\nNA {ending}".encode(encoding)
    assert decode_text(saved, None, ledger := Ledger()) == "“Café” à 5 €\nNA "
    assert bool(ledger.warnings) == (encoding != "utf-8")


@pytest.mark.parametrize("text", ["µm £5", "#1 ✓ on", "12 ... 5 ½"])
def test_short_utf8_is_never_taken_for_another_encoding(text):
    assert decode_text(text.encode(), None, Ledger()) == text


@pytest.mark.parametrize("data", [image(1), bytes(8), "猫の写真".encode("shift_jis")])
def test_what_is_not_text_is_not_guessed(data):
    with pytest.raises(BadMember, match="bad text"):
        decode_text(data, None, Ledger())


def test_json_fields_become_columns(project, build):
    records = {
        "1.json": json.dumps({"caption": "a cat", "score": 1, "image": "x", "tags": []}),
        "2.json": json.dumps({"caption": "007", "score": 0.5, "tags": ["a"]}).encode("utf-16"),
        "3.json": '{"caption": "cut',
    }
    samples = build(photos("1.jpg", "2.jpg", "3.jpg") | records)
    assert {key: (s["txt"], json.loads(s["json"])) for key, s in samples.items()} == {
        "1.jpg": (b"a cat", {"score": 1.0, "json_image": "x", "tags": []}),
        "2.jpg": (b"007", {"score": 0.5, "json_image": None, "tags": ["a"]}),
    }
    assert dropped(project)["3.jpg"].startswith("broken JSON")


def test_json_of_conflicting_types_names_both_files_and_the_cures(project, build):
    files = photos("1.jpg", "2.jpg") | {"1.json": '{"a": {"b": 1}}', "2.json": '{"a":  "x"}'}
    with pytest.raises(BuildError, match=r"'a' is an object in \S*1\.json but text in \S*2\.json"):
        build(files)
    assert len(build(files, {"jpg": "image"})) == 2
    assert json.loads(build(files, text_columns="a")["1.jpg"]["json"]) == {"a": '{"b":1}'}
    assert build(files, json_files="text")["2.jpg"]["json"].decode() == files["2.json"]
    assert list(build(files, json_files="ignore")["2.jpg"]) == ["jpg"]


def test_json_that_is_no_object_or_clashes_with_the_caption(build):
    files = photos("1.jpg", "2.jpg") | {"1.json": "[1, 2]", "2.json": '{"caption": "b", "e": {}}'}
    samples = build(files | {"1.txt": "one", "2.txt": "two"}, {"json": ["json", "json_caption"]})
    assert [json.loads(sample["json"]) for sample in samples.values()] == [
        {"json": [1, 2], "json_caption": None},
        {"json": None, "json_caption": "b"},
    ]


def test_json_types_are_settled_over_all_inputs(project):
    for name, record in (("a", {"n": None}), ("b", {"n": 1}), ("c", {"n": 1.5, "m": True})):
        write_zip(project / f"raw/{name}.zip", {"1.jpg": image(name), "1.json": json.dumps(record)})
    configure(project, "zip", "raw").build()
    assert project.manifest()["columns"] == {"image": "image", "n": "float64", "m": "bool"}


def test_class_folders_give_labels(project, build):
    files = photos("pets/dog/1.jpg", "pets/cat/1.jpg", "pets/cat/2.jpg")
    labels = {key: sample["cls"] for key, sample in build(files).items()}
    assert labels == {"pets/cat/1.jpg": b"0", "pets/cat/2.jpg": b"0", "pets/dog/1.jpg": b"1"}
    assert project.manifest()["classes"] == {"label": ["cat", "dog"]}
    assert list(build(files, class_folders=False)["pets/dog/1.jpg"]) == ["jpg"]


@pytest.mark.parametrize(
    "names",
    [
        ["all/1.jpg", "all/2.jpg"],
        ["a/1.jpg", "b/1.jpg"],
        ["a/1.jpg", "a/2.jpg", "b/1.jpg", "cover.jpg"],
        ["x/a/1.jpg", "x/a/2.jpg", "y/b/1.jpg"],
    ],
)
def test_folders_that_are_not_plainly_classes_need_the_setting(project, build, names):
    build(photos(*names))
    assert list(project.manifest()["columns"]) == ["image"]
    samples = build(photos(*names), class_folders=True)
    classes = project.manifest()["classes"]["label"]
    found = {key: classes[int(sample["cls"])] for key, sample in samples.items()}
    assert found == {name: name.split("/")[-2] for name in names if "/" in name}
    assert project.counts()["read"] == len(names)


def test_class_folders_without_any_folder(build):
    with pytest.raises(BuildError, match="class_folders: no image lies in a sub-folder"):
        build(photos("1.jpg"), class_folders=True)


def test_a_file_past_the_limit_is_rejected(project, build):
    files = photos("1.jpg", "3.jpg") | {"2.jpg": image(2, size=(99, 99)), "3.txt": "a" * 2001}
    assert list(build(files | {"1.txt": "one", "2.txt": "two"}, max_member_bytes="2kB")) == [
        "1.jpg"
    ]
    assert dropped(project)["2.jpg"].startswith("member too large: '2.jpg'")
    assert dropped(project)["3.jpg"] == (
        "member too large: '3.txt' has 2,001 bytes, and `max_member_bytes` is 2,000"
    )


def test_stems_as_keys(project, build):
    assert list(build(photos("a/1.jpg", "b/1.jpg", "b/22.05.jpg"), key="stem")) == ["1", "22.05"]
    assert project.counts()["duplicate"] == 1
