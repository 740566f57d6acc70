"""Types that are declared: by `source.features`, or by a TFDS `features.json`."""

import json
import zlib

import datasets
import numpy as np
import pytest

from shardwright.util.errors import BuildError
from support.inputs import image, write
from support.tfrecords import build, example, rows, write_tfrecord

RAW = np.arange(4, dtype="<i2").tobytes()
PETS = ["cat", "dog"]
# The override, a value with what it becomes, and a value with why it is rejected.
CASES = [
    ("bytes", "a", b"a", 1, "wrong kind of 'x': int64_list, but it is bytes"),
    ("string", "é", "é", b"\xff", r"'x' does not fit string: b'\xff'"),
    ("uint8", 255, 255, 256, "'x' does not fit uint8: 256"),
    ("int32", 2.0, 2, 2.5, "'x' does not fit int32: 2.5"),
    ("bool", [1, 0], [True, False], [0, 2], "'x' does not fit bool: 2"),
    ("uint64", -1, 2**64 - 1, "a", "wrong kind"),
    ("float16", 0.5, 0.5, 1e6, "'x' does not fit float16"),
    ({"names": PETS}, 1, 1, 2, "unknown class in 'x': 2 is none of the 2 classes"),
    ({"names": PETS}, ["dog", "cat"], [1, 0], "fox", "unknown class in 'x': b'fox'"),
    ({"shape": []}, 1, 1, [1, 2], "wrong length of 'x': 2 values cannot make the shape []"),
    ({"shape": [2]}, ["a", "b"], ["a", "b"], "a", "wrong length"),
    ({"shape": [2]}, [1, 2], [1, 2], [1, 2, 3], "wrong length"),
    ({"shape": [2, 2]}, [1, 2, 3, 4], [[1, 2], [3, 4]], [1], "wrong length"),
    ({"shape": [-1, 2]}, [1, 2, 3, 4], [[1, 2], [3, 4]], [1], "wrong length"),
    ({"shape": [2, -1]}, [1, 2, 3, 4, 5, 6], [[1, 2, 3], [4, 5, 6]], [1], "wrong length"),
    ({"dtype": "int16", "shape": [2, 2]}, RAW, [[0, 1], [2, 3]], RAW[1:], "wrong length of 'x': 7"),
    ({"dtype": "int16", "shape": [4]}, RAW, [0, 1, 2, 3], RAW * 2, "wrong length of 'x': 8"),
    ({"dtype": "int16", "shape": [-1]}, [RAW, RAW[:2]], [0, 1, 2, 3, 0], b"a", "wrong length"),
    (
        {"dtype": "int16", "shape": [4], "compression": "zlib"},
        *(zlib.compress(RAW), [0, 1, 2, 3]),
        *(zlib.compress(bytes(10**6)), "bad zlib data in 'x': it unpacks to more than 8 bytes"),
    ),
]


@pytest.mark.parametrize(("override", "good", "expected", "bad", "reason"), CASES)
def test_an_override_converts_what_fits_and_rejects_the_rest(
    project, override, good, expected, bad, reason
):
    write_tfrecord(project / "raw/a", {"x": good}, {"x": bad}, {}, {"x": None}, {"x": good})
    project.configure(max_rejected=1)
    column = build(project, features={"x": override}).data["x"].combine_chunks()
    assert getattr(column, "storage", column).to_pylist() == [expected, None, None, expected]
    [dropped] = project.dropped()
    assert dropped["position"] == 1
    assert dropped["reason"].startswith(reason)


def test_images_and_labels_decode(project):
    records = {"photo": image(0), "pet": 1}, {"photo": image(1)[:-30], "pet": 0}, {"pet": -1}
    write_tfrecord(project / "raw/a", *records)
    write(project / "pets.txt", "cat\ndog\n")
    project.configure(max_rejected=1)
    features = {"photo": "image", "pet": {"names_file": "pets.txt"}}
    train = build(project, features=features)
    assert train.features["pet"].int2str(train[0]["pet"]) == "dog"
    assert train[0]["photo"].size == (24, 16)
    assert train[1] == {"pet": -1, "photo": None}
    assert project.dropped()[0]["reason"].startswith("bad image")
    write(project / "pets.txt", "cat\nwolf\n")
    assert build(project, features=features).features["pet"].names == ["cat", "wolf"]


def test_the_shape_of_a_feature_list_is_that_of_each_step(project):
    good, bad = ({"x": [[1, 2], step]} for step in ([3, 4], [5]))
    write_tfrecord(project / "raw/a", example({}, bad), example({}, good))
    project.configure(max_rejected=1)
    assert rows(project, features={"x": {"dtype": "float32", "shape": [2]}}) == [good]


@pytest.mark.parametrize(
    ("features", "message"),
    [
        ({"lable": "int32"}, "no record has a feature 'lable'. Did you mean 'label'?"),
        ({"label": "image"}, "'label' is int64_list in raw/a .* cannot be read as image"),
        ({"text": "int32"}, "For raw arrays give a `shape` too"),
        ({"label": "flaot32"}, "Did you mean 'float32'?"),
        ({"label": {"shape": [-1, -1]}}, "at most one is -1"),
        ({"label": {"names": ["a", "a"]}}, "lists 'a' twice"),
        ({"label": {"names_file": "gone.txt"}}, "Cannot read the class names in gone.txt"),
    ],
)
def test_mistakes_in_overrides(project, features, message):
    write_tfrecord(project / "raw/a", {"label": 1, "text": "1234"})
    with pytest.raises(BuildError, match=message):
        build(project, features=features)


def node(kind, **content):
    return {"pythonClassName": "tensorflow_datasets.core.features.Feature", kind: content}


def tensor(dtype, *shape, encoding="none"):
    sizes = {"dimensions": list(map(str, shape))} if shape else {}
    return node("tensor", shape=sizes, dtype=dtype, encoding=encoding)


def group(**features):
    return node("featuresDict", features=features)


def sequence(feature):
    return node("sequence", feature=feature, length="-1")


def test_tfds_metadata_supplies_the_types(project):
    steps = group(
        action=tensor("float32", 2),
        done=tensor("bool"),
        view=node("image", dtype="uint8", encodingFormat="jpeg"),
        pet=node("classLabel", numClasses="2"),
        state=tensor("int16", 4, encoding="zlib"),
    )
    tree = group(
        image=node("image", dtype="uint8"),
        label=node("classLabel", numClasses="3"),
        box=node("boundingBox"),
        grid=tensor("int16", 2, 2, encoding="bytes"),
        id=tensor("int32"),
        name=node("text"),
        pair=node("sequence", feature=tensor("int16", 4, encoding="bytes"), length="2"),
        steps=sequence(steps),
        words=sequence(sequence(node("text"))),
    )
    write(project / "raw/features.json", json.dumps(tree))
    write(project / "raw/steps-pet.labels.txt", "cat\ndog\n")
    record = {"image": image(0), "label": 2, "box": [0.0, 0.0, 1.0, 1.0], "grid": RAW, "id": 5}
    record |= {"name": "n", "words/ragged_flat_values": "a", "words/ragged_row_lengths_0": 1}
    record |= {"steps/action": [1.0, 2.0], "steps/done": 1, "steps/view": image(1)}
    record |= {"pair": [RAW, RAW], "steps/pet": 1, "steps/state": zlib.compress(RAW)}
    write_tfrecord(project / "raw/pets-train.tfrecord-00000-of-00001", record)

    train = build(project, files="raw/*.tfrecord-*")
    assert train.features["label"].names == ["0", "1", "2"]
    assert train.features["steps/pet"].feature.names == PETS
    assert train.features["id"] == datasets.Value("int32")
    row = train[0]
    assert [row.pop("image").size, row.pop("steps/view")[0].size] == [(24, 16)] * 2
    assert row == {
        "box": [0, 0, 1, 1],
        "grid": [[0, 1], [2, 3]],
        "id": 5,
        "label": 2,
        "name": "n",
        "pair": [[0, 1, 2, 3]] * 2,
        "steps/action": [[1, 2]],
        "steps/done": [True],
        "steps/pet": [1],
        "steps/state": [[0, 1, 2, 3]],
        "words/ragged_flat_values": ["a"],
        "words/ragged_row_lengths_0": [1],
    }

    write(project / "raw/steps-pet.labels.txt", "cat\nwolf\n")
    train = build(project, files="raw/*.tfrecord-*")
    assert train.features["steps/pet"].feature.names == ["cat", "wolf"]
    assert build(project, files="raw/*.tfrecord-*", features={"image": "bytes"})[0]["image"] == (
        image(0)
    )


def test_the_older_tfds_layout(project):
    def old(name, content):
        return {"type": f"tensorflow_datasets.core.features.x.{name}", "content": content}

    parts = {"label": old("ClassLabel", {"num_classes": 2}), "bbox": old("BBoxFeature", {})}
    tree = {
        "objects": old("Sequence", {"feature": old("FeaturesDict", parts), "length": None}),
        "wave": old("Tensor", {"shape": [None], "dtype": "int8"}),
    }
    write(project / "raw/features.json", json.dumps(old("FeaturesDict", tree)))
    write_tfrecord(
        project / "raw/a.rec", {"objects/label": 1, "objects/bbox": [0.5] * 4, "wave": 3}
    )
    train = build(project, files="raw/*.rec")
    assert train[0] == {"objects/bbox": [[0.5] * 4], "objects/label": [1], "wave": [3]}
    assert train.features["objects/label"].feature.num_classes == 2


def test_tfds_metadata_that_is_broken_or_disagrees_is_an_error(project):
    for folder, classes in (("a", "2"), ("b", "3")):
        tree = group(label=node("classLabel", numClasses=classes))
        write(project / f"raw/{folder}/features.json", json.dumps(tree))
        write_tfrecord(project / f"raw/{folder}/x.rec", {"label": 1})
    with pytest.raises(BuildError, match=r"a/features.json and raw/b/.* disagree about 'label'"):
        build(project, files="raw/*/*.rec")
    write(project / "raw/b/features.json", "{")
    with pytest.raises(BuildError, match=r"Cannot read raw/b/features.json"):
        build(project, files="raw/*/*.rec")


@pytest.mark.parametrize("shape", [[2], [-1], [1, 2]])
def test_lists_of_integers_and_of_floats_share_a_declared_type(project, shape):
    write_tfrecord(project / "raw/a", {"x": [1, 2]}, {"x": [0.5, 4.0]}, {"x": [5, 6]})
    train = build(project, features={"x": {"dtype": "float64", "shape": shape}})
    assert np.ravel(train[:]["x"]).tolist() == [1, 2, 0.5, 4, 5, 6]
