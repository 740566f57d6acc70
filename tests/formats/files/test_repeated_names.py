"""An archive that was appended to may hold a name twice. No sample gets another's caption."""

import warnings

import pytest

from support.archives import configure, write_tar
from support.inputs import image, write_zip


@pytest.mark.parametrize("kind", ["zip", "plain_tar"])
@pytest.mark.parametrize(
    ("order", "captions", "passed_over"),
    [
        ("jpg txt jpg txt", ["0", "1"], 0),
        ("txt jpg txt jpg", ["0", "1"], 0),
        ("jpg jpg txt txt", ["0", "1"], 0),
        ("jpg txt txt", ["1"], 1),
        ("jpg txt jpg", ["0", "0"], 0),
        ("jpg jpg txt jpg txt", [None, None, None], 2),
    ],
)
def test_each_sample_gets_its_own_caption_or_none(project, kind, order, captions, passed_over):
    members = [("other.jpg", image(9)), ("other.txt", b"other")]
    for extension in order.split():
        number = sum(name == f"a.{extension}" for name, _ in members)
        members.append((f"a.{extension}", image(number) if extension == "jpg" else b"%d" % number))
    with warnings.catch_warnings(action="ignore"):  # `zipfile` warns of such names
        (write_zip if kind == "zip" else write_tar)(project / "raw/a", members)
    configure(project, kind, "raw/a").configure(output={"format": "lance"}).build()
    found = {row["image"]: row["caption"] for row in project.rows()}
    assert found == {image(9): "other"} | {image(n): text for n, text in enumerate(captions)}
    said = [line for line in project.manifest()["warnings"] if "passed over" in line]
    assert [int(line.split()[0]) for line in said] == [passed_over] * bool(passed_over)
    assert all("the archive repeats" in line for line in said)
