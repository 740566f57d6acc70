"""Splits and labels within folders and archives, and the warnings where a config misses them."""

import gzip

import pytest

from shardwright.util.errors import BuildError
from support.archives import by_key, configure, tar_bytes, write_folder, write_tar
from support.inputs import image, sound, write, write_zip

WRITERS = {"folder": write_folder, "zip": write_zip, "plain_tar": write_tar}


def photos(*names):
    return {name: image(name) for name in names}


def labels(project, split="train"):
    classes = project.manifest()["classes"]["label"]
    return {key: classes[int(s["cls"])] for key, s in by_key(project, split=split).items()}


@pytest.mark.parametrize("kind", ["zip", "plain_tar"])
def test_splits_inside_one_archive(project, kind):
    names = ["train/cat/1.jpg", "train/dog/2.jpg", "train/dog/2_mask.png", "test/dog/3.jpg"]
    WRITERS[kind](project / "a", photos(*names))
    configure(project, kind, "a").build()
    assert "'test' and 'train' look like splits" in project.manifest()["warnings"][0]
    configure(project, kind, "a", inside={"train": ["train", "!**/*_mask.png"], "test": "test/**"})
    project.build()
    assert labels(project) == {"a/train/cat/1.jpg": "cat", "a/train/dog/2.jpg": "dog"}
    assert labels(project, "test") == {"a/test/dog/3.jpg": "dog"}
    assert project.manifest()["warnings"] == []
    with pytest.raises(
        BuildError, match="'tran' matches no image in a, whose names start like 'tr"
    ):
        configure(project, kind, "a", inside="tran").build()


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_tar_of_class_tars_in_any_order(project, pack):
    cats = tar_bytes(
        {"cat.1.txt": "one", "cat.0.jpg": image(0), "cat.1.jpg": image(1)} | {"cat.0.txt": "none"}
    )
    dogs = tar_bytes({"./x.txt": "two", "./x.jpg": image(2)})
    write(project / "a.tar", pack(tar_bytes({"n1.tar": cats, "n2.tar": dogs})))
    configure(project, "plain_tar", "a.tar", from_path="*/{label}.tar/*").build()
    assert by_key(project) == {
        "a.tar/n1.tar/cat.0.jpg": {"cls": b"0", "jpg": image(0), "txt": b"none"},
        "a.tar/n1.tar/cat.1.jpg": {"cls": b"0", "jpg": image(1), "txt": b"one"},
        "a.tar/n2.tar/x.jpg": {"cls": b"1", "jpg": image(2), "txt": b"two"},
    }
    write(project / "a.tar", pack(tar_bytes({"n1.tar": cats[:2000], "n2.tar": dogs})))
    with pytest.raises(BuildError, match="it is cut short"):
        project.build()


def test_a_path_gives_columns_and_classes_in_the_order_asked_for(project):
    write_folder(project / "raw", photos("10/ann_a_b.jpg", "2/bo_c.jpg"))
    configure(project, "folder", "raw", from_path="{label}/{who}_*").build()
    assert "so '10' has the label 0. Set `classes: numeric`" in project.manifest()["warnings"][0]
    for classes, numbers in (("numeric", [b"2", b"10"]), (["x", "2", "10"], [b"1", b"2"])):
        configure(project, "folder", "raw", from_path="{label}/{who}_*", classes=classes).build()
        assert [(s["cls"], s["json"]) for s in project.samples()] == list(
            zip(numbers, [b'{"who":"bo"}', b'{"who":"ann"}'], strict=True)
        )
        assert project.manifest()["warnings"] == []
    configure(project, "folder", "raw", {"jpg": "image"}, from_path="*/{who}_*").build()
    assert project.counts() == {"read": 2, "written": 2}
    with pytest.raises(BuildError, match=r"matches no key of `train`, such as '2/bo_c.jpg'"):
        configure(project, "folder", "raw", from_path="{label}.jpg").build()


@pytest.mark.parametrize("kind", WRITERS)
@pytest.mark.parametrize(
    ("media", "name", "content"), [("audio", "1.wav", sound(1)), ("text", "1.txt", b"two\nlines")]
)
def test_other_media_are_samples_as_images_are(project, kind, media, name, content):
    WRITERS[kind](project / "raw", {name: content, "1.lab": b"said"})
    with pytest.raises(BuildError, match=f"or set `media: {media}`"):
        configure(project, kind, "raw").build()
    members = {name[2:]: media, "lab": "caption"}
    configure(project, kind, "raw", members, media=media, caption_extension="lab").build()
    assert list(by_key(project).values()) == [{name[2:]: content, "lab": b"said"}]


@pytest.mark.parametrize(
    ("names", "settings", "warning"),
    [
        ("train2017/1 train2017/2 val2017/3", {}, "'train2017' and 'val2017' look like splits"),
        ("images/1 images/2 masks/1", {}, "The folders images, masks became classes"),
        ("a/images/1 b/images/2", {}, "There are no labels, though samples lie in folders"),
        ("a/images/1 b/images/2", {"class_folders": True}, "All labels are the one class 'images'"),
        ("train/1 train/2 bus/3", {}, None),
    ],
)
def test_signs_of_another_reading_are_warned_of(project, names, settings, warning):
    write_folder(project / "raw", photos(*(f"{name}.jpg" for name in names.split())))
    configure(project, "folder", "raw", **settings).build()
    assert [one[: len(warning or one)] for one in project.manifest()["warnings"]] == [
        warning
    ] * bool(warning)


def test_a_column_names_the_splits_and_each_row_is_counted_once(project):
    write(project / "a.csv", "n,fold\n0,1\n1,2\n2,3\n3,1,too many\n4,\n5,4\n")
    split_by = {"column": "fold", "values": {"train": [1, 2], "test": 3}}
    configure(project, "csv", "a.csv", {"txt": "n"}, split_by=split_by).build()
    found = [[sample["txt"] for sample in project.samples(split=s)] for s in ("train", "test")]
    assert found == [[b"0", b"1"], [b"2"]]
    assert project.counts() == {"read": 6, "written": 3, "filtered": 2, "rejected": 1}


def test_a_flag_names_the_splits(project):
    write(project / "a.csv", "n,is_valid\n0,False\n1,True\n")
    split_by = {"column": "is_valid", "values": {"train": False, "test": True}}
    configure(project, "csv", "a.csv", {"txt": "n"}, split_by=split_by).build()
    assert [project.samples(split=s)[0]["txt"] for s in ("train", "test")] == [b"0", b"1"]


def test_a_failed_build_shows_the_warnings_that_explain_it(project):
    write_tar(project / "a.tar", photos("1.jpg", "2.jpg") | {"1.txt": "a", "2.txt": "b"})
    with pytest.raises(BuildError, match=r"(?s)null in column.*warning: .*`format: plain_tar`"):
        configure(project, "tar", "a.tar").configure(max_rejected=0).build()
