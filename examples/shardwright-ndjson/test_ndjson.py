from shardwright.testing import check_incremental

DATASET = {
    "source": {"format": "csv", "files": "raw/*.csv"},
    "output": {"format": "ndjson", "samples_per_shard": 4},
}


def write_input(raw, number):
    (raw / f"{number}.csv").write_text("file,row\n" + "".join(f"{number},{n}\n" for n in range(7)))
    return 7


def test_remainders_merge_as_in_a_clean_build(tmp_path):
    check_incremental(tmp_path, DATASET, write_input)
