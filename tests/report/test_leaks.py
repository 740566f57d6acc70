"""Nothing of a sample that was left out is published, and no name forges a line."""

import json

import pyarrow.parquet as pq
import pytest

from shardwright.storage.result.summary import summarise
from shardwright.util.errors import BuildError
from support.inputs import image, write, write_zip

STEP = """
from shardwright import Drop

def check(sample):
    if sample["text"] == "SECRET-detail":
        return Drop(f"rude: {sample['text']}")
    return Drop(f"says {sample['text']}") if sample["text"] == "SECRET-kind" else sample
"""


def leaks(folder):
    """The files that hold the word, with Parquet unpacked."""

    def content(path):
        if path.suffix == ".parquet":
            return path.read_bytes() + str(pq.read_table(path).to_pylist()).encode()
        return path.read_bytes()

    files = [path for path in folder.rglob("*") if path.is_file()]
    assert files
    return [str(path.relative_to(folder)) for path in files if b"SECRET" in content(path)]


@pytest.mark.parametrize("output", ["webdataset", "huggingface", "lance", "parquet"])
def test_only_the_full_report_quotes_what_was_left_out(project, output):
    def row(key, text, **changes):
        usual = {"email": "SECRET-column", "consent": True, "n": "1", "score": 9}
        return json.dumps({"id": key, "text": text, **usual, **changes})

    lines = [
        row("a", "kept"),
        row("a", "SECRET-duplicate"),
        row("b", "SECRET-filtered", consent=False),
        row("c", "a bad number", n="SECRET-cast"),
        '{"text": "SECRET-broken',
        row("d", "SECRET-detail"),
        row("e", "SECRET-kind"),
        row("f", "SECRET-cut", score=1),
        row("g", "kept too"),
    ]
    write(project / "raw/a.jsonl", "\n".join(lines))
    write(project / "raw/b.jsonl", "SECRET-skipped\n")
    write(project / "steps.py", STEP)
    project.configure(
        source={"format": "jsonl", "files": "raw/*.jsonl", "key_column": "id"},
        steps=[
            {"filter": {"column": "consent", "op": "==", "value": True}},
            {"cast": {"n": "int8"}},
            {"python": {"function": "steps.py:check"}},
            {"select": ["text", "score"]},
        ],
        top={"column": "score", "count": 2},
        output={"format": output},
        publish={"to": "pub"},
        on_bad_file="skip",
        max_rejected=0.5,
    ).build()
    assert leaks(project.result()) == leaks(project / "pub") == []
    assert pq.read_table(project.result() / "dropped.parquet")["reason"].to_pylist() == [
        "repeated key: kept from a.jsonl at 0",
        "fails the filter consent == True",
        "'n' does not fit int8",
        "broken JSON",
        "rude",
        "dropped by check",
        "not in the top: score is 1, and the cut is 9",
    ]
    assert project.manifest()["inputs"][1]["skipped"] == "no line can be read as a JSON object"

    full = project.cache() / "full-report.html"
    for word in ("duplicate", "filtered", "cast", "broken", "detail", "kind", "cut", "skipped"):
        assert f"SECRET-{word}" in full.read_text()
    summary = summarise(project.result(), project.cache())
    assert str(full) in summary and "SECRET-skipped" in summary
    assert project.dropped()[4]["reason"] == "rude: SECRET-detail"


def test_held_back_samples_and_the_lines_that_a_table_skips_are_not_published(project):
    write_zip(project / "a.zip", {f"{n}.jpg": image(n) for n in range(3)})
    rows = ["file,caption", "0.jpg,zero", "1.jpg,one", "2.jpg,SECRET-held", "3.jpg,SECRET,bad"]
    write(project / "t.csv", "\n".join(["SECRET-title", *rows]))
    table = {"files": "t.csv", "key": "file", "on_bad_row": "skip"}
    project.configure(
        source={"format": "zip", "files": "a.zip", "table": table},
        output={"format": "webdataset", "samples_per_shard": 1, "factor": 2},
    ).build()
    assert project.counts() == {"read": 3, "written": 2, "held_back": 1}
    assert len(project.manifest()["warnings"]) == 2
    assert leaks(project.result()) == []


def test_a_name_forges_no_line_and_puts_no_escape_code_into_the_card(project):
    name = "x\x1b[2J\nError: forged\u2028Error: forged"
    write(project / f"raw/{name}.jsonl", f"{json.dumps({name: 1})}\n" * 2 + "broken\n")
    write(project / "raw/other.jsonl", '{"b": 1}\n')
    source = {"format": "jsonl", "files": "raw/*.jsonl"}
    project.configure(source=source, dedup="content", output={"format": "parquet"}, max_rejected=0)
    with pytest.raises(BuildError) as refusal:
        project.build()
    project.configure(max_rejected=0.5).build()
    summary = summarise(project.result(), project.cache())
    for text in (str(refusal.value), summary, (project.result() / "README.md").read_text()):
        assert "forged" in text and "\x1b" not in text
        assert not any(line.startswith("Error") for line in text.splitlines())
