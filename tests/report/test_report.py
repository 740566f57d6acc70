"""`report.html`, as a browser sees it."""

import html
import os
import re
import shutil
import subprocess

import numpy as np
import pytest

from support.archives import write_folder
from support.inputs import image, write_parquet, write_tsv, write_zip

ATTACK = "<script>document.title='hacked'</script><img src=x onerror=\"document.title='hacked'\">"
BROWSER = shutil.which("chromium") or shutil.which("google-chrome")


@pytest.fixture
def built(project):
    members = {"1.jpg": image(1), "2.png": image(2, "PNG"), "<b>3.jpg": b"<script>x</script>"}
    write_zip(project / "<i>.zip", members)
    rows = [("1.jpg", ATTACK), ("2.png", "größe"), ("<b>3.jpg", "broken")]
    write_tsv(project / "t.tsv", ("file", "caption"), rows)
    source = {"format": "zip", "files": "*.zip", "table": {"files": "t.tsv", "key": "file"}}
    project.configure(source=source, output={"format": "webdataset"}, max_rejected=0.5).build()
    return project


@pytest.mark.skipif(not BROWSER, reason="Chromium is not installed")
def test_a_browser_shows_the_samples_and_keeps_text_as_text(built, tmp_path):
    flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]
    flags += ["--disable-background-networking", "--disable-component-update"]
    flags += [f"--user-data-dir={tmp_path / 'browser'}"] + ["--no-sandbox"] * (os.geteuid() == 0)
    page = (built.cache() / "full-report.html").as_uri()
    command = [BROWSER, *flags, "--dump-dom", page]
    dom = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout
    assert "<title>data · dataset report</title>" in dom
    captions = re.findall(r"<figcaption>([^<]*)</figcaption>", dom)
    assert sorted(map(html.unescape, filter(None, captions))) == [ATTACK, "größe"]
    assert dom.count('<img src="data:image/jpeg;base64,') == 2
    assert "bad image: a web page" in dom
    assert "&lt;i&gt;.zip at 2" in dom


def test_the_page_needs_nothing_from_elsewhere(built):
    page = (built.result() / "report.html").read_text()
    assert "<script" not in page
    assert {link[:5] for link in re.findall(r'(?:src|href)="([^"]*)', page)} == {"data:"}
    assert "results/data/train/data-{000000..000000}.tar" in page


def test_a_huge_image_is_not_decoded_for_a_thumbnail(monkeypatch):
    from shardwright.report import display

    monkeypatch.setattr(display, "MOST_PIXELS", 100)
    assert display.thumbnail(image(1), 4)  # a JPEG is decoded at a fraction of its size
    monkeypatch.delattr(display, "as_seen")
    assert display.thumbnail(image(1, "PNG"), 4) is None


def section(project, title, name="data"):
    """The words under a heading, with `[img]` for each picture."""
    page = (project.cache(name) / "full-report.html").read_text()
    (found,) = (part for part in page.split("<h2>") if re.sub("<.*?>", "", part).startswith(title))
    return " ".join(html.unescape(re.sub("<.*?>", " ", re.sub("<img.*?>", "[img]", found))).split())


def rows(project, name="data", output="huggingface", **columns):
    write_parquet(project / f"raw/{name}.parquet", columns)
    source = {"format": "parquet", "files": f"raw/{name}.parquet", "key_column": "text"}
    return project.configure(name, source=source, output={"format": output})


@pytest.mark.parametrize("output", ["webdataset", "huggingface", "lance", "parquet"])
def test_classes_are_counted_and_samples_come_from_all_over(project, output):
    sizes = {"ant": 94, "bee": 10, "cow": 40}
    files = {f"{kind}/{n}.jpg": image((kind, n)) for kind in sizes for n in range(sizes[kind])}
    write_folder(project / "raw", files)
    project.configure(
        source={"format": "folder", "files": "raw"}, output={"format": output}
    ).build()
    train = section(project, "train")
    assert "3 values, with 10 to 94 samples each ant 94 cow 40 bee 10" in train
    assert "shorter side, in pixels always" in train and "from a sample" not in train
    shown = re.findall(r"\[img\] (\w+) (\w+)/\d+\.jpg", train)
    assert len(shown) == 12 and {"ant", "cow"} <= {caption for caption, _ in shown}
    assert all(caption == folder for caption, folder in shown)


def test_a_large_input_is_measured_by_a_sample_and_each_split_by_its_own_rows(project):
    count = 50_000
    score = [None if n % 4 == 0 else n for n in range(count)]
    rows(project, text=[f"row {n}" for n in range(count)], score=score)
    project.configure(split={"test": 0.2}).build()
    for split, share in {"train": 0.8, "test": 0.2}.items():
        pattern = r"score \S+ median (\S+) \S+ (\S+)% null from a sample of (\S+)"
        found = re.search(pattern, section(project, split).replace(",", ""))
        assert list(map(float, found.groups())) == pytest.approx(
            [25e3, 25, share * count / 4], 0.08
        )


def test_what_was_dropped_is_shown_beside_its_match_and_around_the_cut(project):
    vectors = np.eye(30, dtype="f4").tolist()
    rows(project, "tests", text=["the exam"], vector=vectors[:1])
    texts = [f"sample {n}" for n in range(30)] + ["a copy", "short"]
    rows(project, text=texts, vector=[*vectors, vectors[29], vectors[1]], score=range(32))
    project.configure(
        steps=[{"min_words": {"column": "text", "count": 2}}],
        decontaminate={"against": "tests", "column": "vector", "near": 0.9},
        dedup={"column": "vector", "near": 0.9},
        top={"column": "score", "count": 10},
    ).build()
    dropped = section(project, "What was dropped")
    assert re.search(r"short vector \[0, 1, 0,", dropped)
    assert re.search(r"dropped a copy vector [^:]* its twin sample 29", dropped)
    assert re.search(r"dropped sample 0 vector [^:]* in tests the exam", dropped)
    above, below = section(project, "The cut").split("Just below")
    assert "10 of 29 are kept, from 20 up" in above
    assert re.findall(r"score (\d+) sample \1 vector", above) == list(map(str, range(20, 26)))
    assert re.findall(r"score (\d+) sample \1 vector", below) == list(map(str, range(19, 13, -1)))
    assert f"checked against tests {project.manifest('tests')['sha256'][:12]}" in section(
        project, "Lineage"
    )


def test_the_shares_of_a_mix(project):
    rows(project, "few", text=["a", "b"])
    rows(project, "more", text=["c", "d"])
    project.configure(source={"mix": {"few": 3, "more": 1}}, output={"format": "parquet"}).build()
    assert section(project, "Lineage").endswith("few 3 6 75.0% 3 more 1 2 25.0% 1")


def test_sound_plays_and_has_a_duration(project):
    import soundfile

    (project / "raw").mkdir()
    soundfile.write(project / "raw/a.flac", np.zeros(12_000), 8000)
    source = {"format": "folder", "files": "raw", "media": "audio"}
    project.configure(source=source, output={"format": "webdataset"}).build()
    assert "duration, in seconds always 1.5" in section(project, "train")
    assert '<audio src="data:audio/flac;base64,' in (project.result() / "report.html").read_text()


def test_the_rows_of_a_batch_are_not_called_tokens(project):
    rows(project, text=["a"], input_ids=[[[1, 2, 3], [4, 5, 6]]]).build()
    assert "input_ids length, in rows always 2" in section(project, "train")
