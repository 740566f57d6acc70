"""Classes, from folders, from the starts of names and from tables."""

from support.archives import tar_bytes
from support.layouts import each_layout, files, init, samples

ANYWHERE = {
    "a class called train": (
        files("bus/a.jpg bus/b.jpg train/c.jpg"),
        {"train": ["bus/a.jpg 0=bus", "bus/b.jpg 0=bus", "train/c.jpg 1=train"]},
        "classes: bus, train",
    ),
    "classes higher up, and a split without": (
        files("train/a/images/1.jpg train/a/images/2.jpg train/b/images/3.jpg test/4.jpg"),
        {
            "train": [
                f"train/{n}"
                for n in ("a/images/1.jpg 0=a", "a/images/2.jpg 0=a", "b/images/3.jpg 1=b")
            ],
            "test": ["test/4.jpg None"],
        },
        "check: 1 sample has no label",
    ),
    "numbers as classes": (
        files("1/a.jpg 1/b.jpg 2/c.jpg"),
        {"train": ["1/a.jpg 1=1", "1/b.jpg 1=1", "2/c.jpg 2=2"]},
        "`classes: sorted`",
    ),
    "classes in dotted names": (
        files("cat.0.jpg cat.1.jpg dog.0.jpg dog.1.jpg"),
        {"train": ["cat.0.jpg 0=cat", "cat.1.jpg 0=cat", "dog.0.jpg 1=dog", "dog.1.jpg 1=dog"]},
        "remove `from_path`",
    ),
    "documents": (
        files("x/neg/1.txt x/neg/2.txt x/pos/3.txt x/urls.txt"),
        {
            "train": [
                "text of x/neg/1.txt 0=neg",
                "text of x/neg/2.txt 0=neg",
                "text of x/pos/3.txt 1=pos",
            ]
        },
        "urls.txt",
    ),
}
LOOSE = {
    "labels from folders and from a table": (
        files("train/a/1.jpg train/a/2.jpg train/b/3.jpg val/v.jpg")
        | {"val/notes.txt": "v.jpg\tb\n"},
        {
            "train": ["train/a/1.jpg 0=a None", "train/a/2.jpg 0=a None", "train/b/3.jpg 1=b None"],
            "validation": ["val/v.jpg 1=b v.jpg"],
        },
        "label: label",
    ),
    "numbered parts are no classes": (
        files("skin_part_1/a.jpg skin_part_1/b.jpg skin_part_2/c.jpg"),
        {"train": ["skin_part_1/a.jpg", "skin_part_1/b.jpg", "skin_part_2/c.jpg"]},
        "class_folders: false",
    ),
}


@each_layout(ANYWHERE, LOOSE)
def test_init_finds_the_dataset_that_was_meant_and_says_so(project, made, expected, said, archive):
    assert said in init(project, made, archive)
    assert samples(project, made) == expected


def test_tars_that_each_hold_a_class(project):
    made = {c: files(f"{c}_1.jpg {c}_2.jpg") for c in ("n01", "n02")}
    init(project, {f"{c}.tar": tar_bytes(own) for c, own in made.items()})
    assert samples(project, made["n01"] | made["n02"])["train"][1:3] == [
        "n01_2.jpg 0=n01",
        "n02_1.jpg 1=n02",
    ]
