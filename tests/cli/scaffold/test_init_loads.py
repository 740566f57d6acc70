"""Files that go with a sample by its name, such as masks and transcripts."""

from support.layouts import each_layout, files, init, samples

ANYWHERE = {
    "masks in a folder of their own": (
        files("images/1_sat.jpg images/2_sat.jpg masks/1_m.png masks/2_m.png"),
        {"train": ["images/1_sat.jpg masks/1_m.png", "images/2_sat.jpg masks/2_m.png"]},
        "load: {mask: ",
    ),
    "masks among the images": (
        files("p1/1.png p1/1_mask.png p2/1.png p2/1_mask.png p2/2.png"),
        {"train": ["p1/1.png p1/1_mask.png", "p2/1.png p2/1_mask.png", "p2/2.png None"]},
        "`missing_files: reject`",
    ),
    "captions with another extension": (
        files("1.jpg 2.jpg 1.caption 2.caption"),
        {"train": ["1.jpg text of 1.caption", "2.jpg text of 2.caption"]},
        "caption_extension: caption",
    ),
    "two views and a mask": (
        files(" ".join(f"train/{view}/{n}.png" for view in ("A", "B", "label") for n in (1, 2))),
        {"train": [f"train/A/{n}.png train/B/{n}.png train/label/{n}.png" for n in (1, 2)]},
        "label_file: ",
    ),
    "a folder for each sample": (
        files("x/mix.wav x/bass.wav x/lyrics.txt y/mix.wav y/bass.wav y/lyrics.txt"),
        {"train": [f"{n}/mix.wav {n}/bass.wav text of {n}/lyrics.txt" for n in "xy"]},
        "bass: ",
    ),
    "captions beside the samples, and a table": (
        files("a.jpg b.jpg a.txt b.txt") | {"t.csv": "f,n\na.jpg,1\nb.jpg,2\n"},
        {"train": ["a.jpg a.jpg 1 text of a.txt", "b.jpg b.jpg 2 text of b.txt"]},
        "load: {caption: ",
    ),
}
LOOSE = {
    "two folders that differ in format": (
        files("one/p/1.png one/p/2.png two/q/1.jpg two/q/2.jpg"),
        {"train": ["two/q/1.jpg one/p/1.png", "two/q/2.jpg one/p/2.png"]},
        "raw/one/p/{stem}.png",
    ),
    "one column from folders that differ by more than the split": (
        files("train_wav/a.wav test_wav/b.wav train_big_txt/a.txt test_txt/b.txt"),
        {
            "train": ["train_wav/a.wav text of train_big_txt/a.txt"],
            "test": ["test_wav/b.wav text of test_txt/b.txt"],
        },
        "txt: {train: ",
    ),
    "a mask goes to no namesake in another class": (
        files(
            "train/ok/1.png test/ok/1.png test/bad/1.png test/bad/2.png gt/bad/1.png gt/bad/2.png"
        ),
        {
            "train": ["train/ok/1.png 1=ok None"],
            "test": [
                "test/bad/1.png 0=bad gt/bad/1.png",
                "test/bad/2.png 0=bad gt/bad/2.png",
                "test/ok/1.png 1=ok None",
            ],
        },
        "load: {gt: ",
    ),
    "one transcript for several takes": (
        files("w/a_mic1.wav w/a_mic2.wav w/b_mic1.wav w/b_mic2.wav txt/a.txt txt/b.txt"),
        {"train": [f"w/{n}_mic{take}.wav text of txt/{n}.txt" for n in "ab" for take in (1, 2)]},
        "{stem%_mic*}.txt",
    ),
}


@each_layout(ANYWHERE, LOOSE)
def test_init_finds_the_dataset_that_was_meant_and_says_so(project, made, expected, said, archive):
    assert said in init(project, made, archive)
    assert samples(project, made) == expected
