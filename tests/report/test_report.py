"""`report.html`, as a browser sees it."""

import html
import os
import re
import shutil
import subprocess

import pytest

from support.inputs import image, write_tsv, write_zip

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
    page = (built.result() / "report.html").as_uri()
    command = [BROWSER, *flags, "--dump-dom", page]
    dom = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout
    assert "<title>data · dataset report</title>" in dom
    captions = re.findall(r"<figcaption>([^<]*)</figcaption>", dom)
    assert list(map(html.unescape, captions)) == [ATTACK, "größe"]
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
