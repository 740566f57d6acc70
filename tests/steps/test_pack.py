"""The step `pack`."""

from itertools import accumulate, pairwise

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from shardwright.core.bounds import Bounds
from shardwright.steps.pack import bins, step
from shardwright.util.errors import BuildError
from support.inputs import write_parquet

SOURCE = {"format": "parquet", "files": "*.parquet"}


def packed(project, columns, **settings):
    write_parquet(project / "a.parquet", columns)
    project.configure(source=SOURCE, steps=[{"pack": settings}], output={"format": "parquet"})
    project.configure(max_rejected=1).build()
    return project.rows()


def samples(rows, column="input_ids"):
    edges = (pairwise([0, *accumulate(row["seq_lengths"])]) for row in rows)
    return sorted(row[column][a:b] for row, own in zip(rows, edges, strict=True) for a, b in own)


@given(st.lists(st.integers(1, 40), max_size=80), st.integers(40, 120))
def test_each_item_is_in_one_row_that_it_fits(sizes, capacity):
    for method in (bins.best_fit, bins.least_slack, bins.pack):
        rows = method(sizes, capacity)
        assert sorted(item for row in rows for item in row) == list(range(len(sizes)))
        assert all(0 < sum(sizes[item] for item in row) <= capacity for row in rows)
    assert len(rows) <= len(bins.best_fit(sizes, capacity))


@pytest.mark.parametrize("spread", [0.1, 0.4, 0.8])
def test_rows_are_full_however_alike_the_lengths_are(spread):
    sizes = np.random.default_rng(0).lognormal(6, spread, 10_000).clip(1, 2048).astype(int).tolist()
    assert sum(sizes) / (2048 * len(bins.pack(sizes, 2048))) >= 0.98


def test_windows_do_not_depend_on_how_samples_arrive(monkeypatch):
    monkeypatch.setattr(step, "WINDOW", Bounds(7, 20))
    lengths = np.random.default_rng(0).integers(1, 9, 100)
    batch = pa.record_batch({"input_ids": [[0] * length for length in lengths]})
    found = [
        [
            len(window)
            for window in step._windows(batch[at : at + size] for at in range(0, 100, size))
        ]
        for size in (1, 3, 100)
    ]
    assert found[0] == found[1] == found[2] and sum(found[0]) == 100 and max(found[0]) <= 7


def test_the_accounts_count_samples(project):
    ids = [[1, 2, 3], [4] * 9, [5, 6], None, [], [7, None], [8], [9, 9]]
    labels = [[-100, 2, 3], [-100] * 4 + [4] * 5, None, None, [], None, [8], [9]]
    columns = {"input_ids": ids, "labels": labels, "other": range(8)}
    assert packed(project, columns, length=4) == [
        {"input_ids": [1, 2, 3, 8], "labels": [-100, 2, 3, 8], "seq_lengths": [3, 1]},
        {"input_ids": [5, 6], "labels": [5, 6], "seq_lengths": [2]},
    ]
    assert project.counts() == {"read": 8, "written": 3, "filtered": 2, "rejected": 3}
    assert project.dropped()[0]["reason"] == "too long: more than 4 ids"

    rows = packed(project, columns, length=4, overlong="split")
    assert samples(rows) == [[1, 2, 3], [4], [4] * 4, [5, 6], [8]]
    assert project.counts() == {"read": 10, "written": 5, "filtered": 2, "rejected": 3}
    assert project.dropped()[0]["key"].endswith("00000001__piece0")


def test_another_tools_mask_becomes_labels(project):
    rows = packed(project, {"input_ids": [[1, 2, 3]], "completion_mask": [[0, 1, 1]]}, length=4)
    assert rows[0]["labels"] == [-100, 2, 3]


def test_without_ids_tokenize_is_suggested(project):
    with pytest.raises(BuildError, match="Put `tokenize`"):
        packed(project, {"text": ["a"]}, length=4)
