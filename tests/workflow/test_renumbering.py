"""What a build says when classes get other numbers than in the last result."""

import re
import shutil
from pathlib import Path

import pytest

from shardwright.config.files import read_config
from support.inputs import image, write

PLAIN = ["cat", "dog"]
ODD = ["007", "1e3", "no", "null", 'it\'s "x", [y]: #z', " a  b ", "$HOME {x} \\n", "ü猫🐈"]
HIDDEN = ["line\nbreak", "\x1b[31m", "a\u202eb", "猫🐈\x85"]


def add(project, *classes):
    for name in classes:
        for number in range(2):
            write(project / "raw" / name / f"{number}.jpg", image(number))


def labels(project):
    return {row["__key__"]: row["label"] for row in project.rows()}


def configure(project):
    source = {"format": "folder", "files": "raw"}
    return project.configure(source=source, output={"format": "lance"})


@pytest.mark.parametrize("classes", [PLAIN, ODD, HIDDEN], ids=["plain", "odd", "hidden"])
def test_the_line_that_is_offered_keeps_the_numbers(project, capfd, classes):
    add(project, *classes)
    configure(project).build()
    old, last = labels(project), max(classes)
    add(project, "ant")
    project.build()
    said = capfd.readouterr().err
    assert f"{last!r} from {len(classes) - 1} to {len(classes)}" in said
    (line,) = re.findall(r"build again: (classes: .*)", said)

    text = (project / "config.yaml").read_text()
    pasted = write(project / "pasted.yaml", text.replace("files: raw", f"files: raw\n      {line}"))
    project.config = read_config(Path(pasted))
    project.build()
    assert labels(project).items() > old.items()
    assert project.manifest()["classes"] == {"label": [*sorted(classes), "ant"]}
    assert "other numbers" not in capfd.readouterr().err


def test_only_classes_that_moved_are_named(project, capfd):
    add(project, "ant", "bee", "cat")
    configure(project).configure(steps=[{"rename": {"label": "kind"}}]).build()
    add(project, "dog")
    project.build()
    assert "other numbers" not in capfd.readouterr().err
    shutil.rmtree(project / "raw/bee")
    project.build()
    said = capfd.readouterr().err
    assert "'kind' have other numbers than in the last result: 'cat' from 2 to 1, 'dog'" in said
    assert 'classes: ["ant", "bee", "cat", "dog"]' in said
