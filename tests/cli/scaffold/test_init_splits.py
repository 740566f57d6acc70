"""Splits, from the names of folders and files, from lists and from columns."""

from support.layouts import each_layout, files, init, samples

ANYWHERE = {
    "splits with affixes": (
        files("train2017/1.jpg seg_val/2.jpg TestSet/3.jpg unlabeled/4.jpg"),
        {"train": ["train2017/1.jpg"], "validation": ["seg_val/2.jpg"], "test": ["TestSet/3.jpg"]},
        "unlabeled/4.jpg. To read such files",
    ),
    "lists that name the splits": (
        files("a/1x.jpg a/2x.jpg b/3x.jpg") | {"train.txt": "a/1x\nb/3x\n", "test.txt": "a/2x\n"},
        {"train": ["a/1x.jpg 0=a a/1x", "b/3x.jpg 1=b b/3x"], "test": ["a/2x.jpg 0=a a/2x"]},
        "splits: train 2, test 1",
    ),
    "lists for all splits but train": (
        files("i/a.jpg i/b.jpg i/c.jpg") | {"testing_list.txt": "a.jpg\n", "val.txt": "c.jpg\n"},
        {"train": ["i/b.jpg None"], "validation": ["i/c.jpg c.jpg"], "test": ["i/a.jpg a.jpg"]},
        "splits: train 1, validation 1, test 1",
    ),
    "a column that names the splits": (
        files("i/a.jpg i/b.jpg i/c.jpg") | {"t.csv": "f,split\na.jpg,val\nb.jpg,train\nc.jpg,x\n"},
        {"train": ["i/b.jpg b.jpg train"], "validation": ["i/a.jpg a.jpg val"]},
        "is 'x' are in no split",
    ),
    "two tables, of which one names the splits": (
        files("i/a.jpg i/b.jpg")
        | {"n.csv": "f,n\na.jpg,1\nb.jpg,2\n", "use.csv": "name,use\nb.jpg,train\na.jpg,test\n"},
        {"train": ["i/b.jpg b.jpg 2 train"], "test": ["i/a.jpg a.jpg 1 test"]},
        "column: use",
    ),
    "a table of the speakers, with their splits": (
        files("a.wav b.wav c.wav")
        | {
            "clips.csv": "f,speaker\na.wav,7\nb.wav,8\nc.wav,7\n",
            "speakers.csv": "id,set\n7,train\n8,test\n",
        },
        {"train": ["a.wav a.wav 7 train", "c.wav c.wav 7 train"], "test": ["b.wav b.wav 8 test"]},
        "splits: train 2, test 1",
    ),
}
LOOSE = {
    "trainval without its parts": (
        files("i/a.jpg i/b.jpg") | {"trainval.txt": "a 1\n", "test.txt": "b 2\n"},
        {"train": ["a 1 i/a.jpg"], "test": ["b 2 i/b.jpg"]},
        "splits: train 1, test 1",
    ),
    "trainval beside its parts": (
        files("trainval/1.jpg trainval/2.jpg train/1.jpg VOCval/2.jpg"),
        {"train": ["train/1.jpg"], "validation": ["VOCval/2.jpg"]},
        "No split or row names 2 files: raw/trainval/1.jpg",
    ),
}


@each_layout(ANYWHERE, LOOSE)
def test_init_finds_the_dataset_that_was_meant_and_says_so(project, made, expected, said, archive):
    assert said in init(project, made, archive)
    assert samples(project, made) == expected
