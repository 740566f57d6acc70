import pytest

from shardwright.testing import CHECKS

DATASET = {"source": {"format": "lines", "files": "raw/*.txt"}, "output": {"format": "parquet"}}


def write_input(raw, number):
    (raw / f"{number}.txt").write_text(f"file {number}\r\n\nno line end")
    return 3


@pytest.mark.parametrize("check", CHECKS)
def test_promises(check, tmp_path):
    check(tmp_path, DATASET, write_input)
