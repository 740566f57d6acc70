"""Files that are missing from a series such as `train-00003-of-00016`."""

import pytest

from support.inputs import write


def shard(number, start="train", total=4):
    return f"{start}-{number:05d}-of-{total:05d}.jsonl"


GAP = [shard(0), shard(1), shard(3)]
ONE = f"1 file of a numbered series is missing, like {shard(2)}."


@pytest.mark.parametrize(
    ("present", "source", "warnings"),
    [
        (GAP, {"files": "raw/*.jsonl"}, [ONE]),
        (GAP, {"files": "raw"}, [ONE]),
        (GAP, {"files": "raw", "exclude": ["*-00001-*"]}, [ONE]),
        (GAP, {"files": "raw", "exclude": [shard(2)]}, []),
        (GAP, {"files": "raw", "exclude": [f"raw/{shard(2)}"]}, []),
        (GAP, {"files": "raw", "limit_files": 2}, []),
        (GAP, {"files": "raw/train-0000[01]-*"}, []),
        (GAP, {"files": [f"raw/{name}" for name in GAP]}, []),
        (GAP, {"files": {"train": "raw/*-0000[0-2]-of-*", "test": f"raw/{shard(3)}"}}, [ONE]),
        ([shard(n) for n in (0, 1, 2, 3)], {"files": "raw"}, []),
        ([shard(n) for n in (1, 2, 3, 4)], {"files": "raw"}, []),
        (
            [shard(0, "de/a", 3), *(shard(n, "en/a", 3) for n in range(3))],
            {"files": "raw/**/*.jsonl"},
            [f"2 files of a numbered series are missing, like {shard(1, 'de/a', 3)}."],
        ),
    ],
)
def test_only_a_file_that_would_be_read_is_missed(project, present, source, warnings):
    for name in present:
        write(project / "raw" / name, '{"n": 1}\n')
    project.configure(source={"format": "jsonl", **source}, output={"format": "parquet"}).build()
    assert project.manifest()["warnings"] == warnings


def test_the_warning_goes_when_the_file_arrives(project):
    for name in GAP:
        write(project / "raw" / name, '{"n": 1}\n')
    project.configure(source={"format": "jsonl", "files": "raw"}, output={"format": "parquet"})
    assert f"warning: {ONE}" in project.snakemake().text
    write(project / "raw" / shard(2), '{"n": 1}\n')
    assert "is missing" not in project.snakemake().text
