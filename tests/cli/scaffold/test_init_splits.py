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
    "train beside a folder that is no split": (
        files("train/a/1.jpg train/a/2.jpg train/b/3.jpg unlabeled/4.jpg"),
        {"train": ["train/a/1.jpg 0=a", "train/a/2.jpg 0=a", "train/b/3.jpg 1=b"]},
        "check: No split or row names 1 file: raw/unlabeled/4.jpg",
    ),
    "splits within the classes": (
        files("x/train/1.jpg x/train/2.jpg y/train/3.jpg y/test/4.jpg x/test/5.jpg"),
        {
            "train": ["x/train/1.jpg 0=x", "x/train/2.jpg 0=x", "y/train/3.jpg 1=y"],
            "test": ["x/test/5.jpg 0=x", "y/test/4.jpg 1=y"],
        },
        "raw/*/train/**",
    ),
    "lists of several divisions": (
        files("x/a.mp4 x/b.mp4 y/c.mp4")
        | {"trainlist1.txt": "x/a\ny/c\n", "testlist1.txt": "x/b\n"}
        | {"trainlist2.txt": "x/b\ny/c\n", "testlist2.txt": "x/a\n"},
        {"train": ["x/a.mp4 0=x x/a", "y/c.mp4 1=y y/c"], "test": ["x/b.mp4 0=x x/b"]},
        "check: The lists hold several divisions",
    ),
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
