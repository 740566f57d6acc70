"""The folders of other tools."""

from support.inputs import write_parquet
from support.layouts import init, samples


def test_a_saved_dataset_is_what_its_state_lists(project):
    import datasets

    datasets.DatasetDict(train=datasets.Dataset.from_dict({"t": ["a"]})).save_to_disk(
        project / "raw"
    )
    datasets.load_from_disk(project / "raw")["train"].map(lambda row: {"t": "stale"})
    assert "Not used" not in init(project, {})
    assert samples(project, {}) == {"train": ["a"]}
    source = {"format": "datasets", "builder": "arrow", "files": "raw/train/*.arrow"}
    project.configure(source=source, output={"format": "webdataset"}).build()
    assert "is an input, but not in the state.json" in project.manifest()["warnings"][0]


def test_a_table_with_a_log_is_refused_by_init_and_warned_of_by_a_build(project):
    write_parquet(project / "raw/day=1/part-0.parquet", {"n": [1]})
    assert "raw is a Delta Lake table" in init(project, {"_delta_log/0.json": "{}"}, code=1)
    source = {"format": "parquet", "files": "raw/**/*.parquet"}
    project.configure(source=source, output={"format": "webdataset"}).build()
    assert "Delta Lake" in project.manifest()["warnings"][0]


def test_the_hubs_cache_is_its_latest_snapshot(project):
    snapshots = {f"snapshots/{name}/d.csv": f"n,t\n1,{name}\n" for name in ("old", "new")}
    init(project, snapshots | {"refs/main": "new", "blobs/a.csv": "n,t\n1,blob\n"})
    assert samples(project, {}) == {"train": ["1 new"]}
