"""Each event costs only its own work, and leaves what a clean build would.

Every event runs for every kind in `kinds/`. For Parquet to WebDataset, and for an added input of
any kind, it runs through the real `snakemake`; the rest call the rules' code directly, to keep
the suite short, unless pytest is given `--thorough`.
"""

import os
import random
import shutil

import pytest

from kinds import all_kinds
from shardwright.util.errors import BuildError
from support.events import EVENTS
from support.inputs import write_parquet
from support.scenario import Scenario, cut_short, delete, disk_use

KINDS = all_kinds()
COMMONEST = ("parquet_webdataset", "zip_webdataset")


@pytest.fixture(params=KINDS)
def scenario(request, project):
    scenario = Scenario(project, KINDS[request.param])
    project.build()
    real = request.param == COMMONEST[0] or request.config.getoption("--thorough")
    scenario.rebuild = project.snakemake if real else project.build
    return scenario


def converted(outcome):
    """How many parts were made. No convert job may have run without making one."""
    assert outcome.jobs["convert"] <= outcome.made["parts"]
    return outcome.made["parts"]


@pytest.mark.slow
def test_an_added_input_converts_alone_and_then_nothing_runs(scenario):
    project = scenario.project
    scenario.write(25)
    outcome = project.snakemake()
    assert "1 new, 0 changed, 0 gone" in outcome.text
    assert converted(outcome) == 1
    assert outcome.made["shards"] <= 3 or "shuffle" in scenario.dataset  # then its whole window
    assert outcome.made["vectors"] == outcome.jobs["embed"] == ("embed" in scenario.dataset)
    shutil.rmtree(project / ".snakemake")
    assert not project.snakemake().jobs
    scenario.assert_as_clean()


@pytest.mark.parametrize("number", [1, 99], ids=["first", "last"])
def test_an_input_added_at_either_end(scenario, number):
    scenario.write(number)
    assert converted(scenario.rebuild()) == 1
    scenario.assert_as_clean()


def test_an_input_changed_to_an_older_mtime(scenario):
    before = scenario.content()
    scenario.write(20)
    scenario.backdate(20)
    assert converted(scenario.rebuild()) == 1
    assert scenario.content() != before
    scenario.assert_as_clean()


def test_a_touched_input_causes_no_merge(scenario):
    scenario.backdate(20)
    outcome = scenario.rebuild()
    assert (converted(outcome), outcome.jobs["merge_remainders"]) == (1, 0)


def test_a_removed_input(scenario):
    scenario.remove(10)
    assert converted(scenario.rebuild()) == 0
    scenario.assert_as_clean()


def test_settings_of_the_plan_convert_nothing(scenario):
    scenario.project.configure(max_rejected=0.5, shuffle=True).config["inputs_per_job"] = 2
    if "samples_per_shard" in (output := scenario.dataset["output"]):
        output.update(
            {"factor": 2, "remainder": "hold"} if output["format"] == "webdataset" else {}
        )
    outcome = scenario.rebuild()
    assert converted(outcome) == outcome.jobs["embed"] == 0
    scenario.assert_as_clean()


@pytest.mark.parametrize("damage", [cut_short, delete])
def test_damaged_results_are_restored(scenario, damage):
    before = scenario.content()
    for path in (scenario.project.shards()[0], scenario.project.result() / "manifest.json"):
        damage(path)
    assert converted(scenario.rebuild()) <= (damage is cut_short)
    assert scenario.content() == before
    assert not scenario.project.build().jobs


def test_a_gap_in_the_cache_waits_until_it_matters(scenario):
    cache = scenario.project / "work/data"
    delete(min(path for path in cache.glob("parts/*/*") if path.name != "entry.json"))
    shutil.rmtree(cache / "shards", ignore_errors=True)
    assert not scenario.project.build().jobs
    scenario.write(25)
    assert converted(scenario.rebuild()) == 2
    scenario.assert_as_clean()


def test_vanished_inputs_are_refused_with_the_cache_intact(scenario):
    project, before = scenario.project, scenario.content()
    for number in (50, 60, 70, 80):
        scenario.write(number)
    project.build()
    full = scenario.content()
    assert full != before
    (project / "raw").rename(project / "away")  # as when a disk is not mounted
    scenario.write(10)
    with pytest.raises(BuildError, match=r"under half.*allow_shrink"):
        project.build()
    assert scenario.content() == full
    shutil.rmtree(project / "raw")
    (project / "away").rename(project / "raw")
    assert converted(project.configure(max_rejected=0.5).build()) == 0


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.slow
def test_random_histories_end_as_a_clean_build(project, kind, request):
    for seed in range(8 if request.config.getoption("--thorough") else 1):
        chance = random.Random(f"{kind} {seed}")
        shutil.rmtree(project.folder)
        project.folder.mkdir()
        project.config = {"datasets": {}, "allow_shrink": True}
        scenario = Scenario(project, KINDS[kind])
        project.build()
        for _ in range(25 if kind in COMMONEST else 5):
            for event in chance.choices(EVENTS, k=chance.randint(1, 3)):
                event(scenario, chance)
            project.build()
            scenario.assert_as_clean()


def test_an_edited_caption_converts_only_its_zip(project):
    scenario = Scenario(project, KINDS["zip_webdataset"])
    project.build()
    table = project / "raw/captions.tsv"
    table.write_text(table.read_text().replace("photo 20-1.jpg", "a better caption"))
    assert converted(project.snakemake()) == 1
    assert b"a better caption" in [sample["txt"] for sample in project.samples()]
    scenario.assert_as_clean()


def test_held_back_samples_are_used_once_they_fit(project):
    scenario = Scenario(project, KINDS["parquet_webdataset"], numbers=[3, 4])
    project.build()
    assert project.counts() == {"read": 11, "written": 8, "held_back": 3}
    scenario.write(6)
    project.build()
    assert project.counts() == {"read": 16, "written": 16}


@pytest.mark.slow
def test_another_dataset_is_not_touched_and_a_dry_run_tells_what_changed(project):
    scenario = Scenario(project, KINDS["parquet_webdataset"])
    project.configure("other", **scenario.kind.dataset(project, "raw")).build("other")
    project.build()

    def state():
        folders = (project / "work/other", project / "results/other")
        return {path: path.lstat().st_ctime_ns for folder in folders for path in folder.rglob("*")}

    before = state()
    scenario.dataset["output"]["samples_per_shard"] = 3
    outcome = project.snakemake()
    assert (outcome.jobs["scan"], outcome.jobs["write_indexes"]) == (1, 1)
    scenario.write(5)
    scenario.write(20)
    scenario.remove(30)
    scenario.remove(40)
    assert "other: 3 inputs: 1 new, 1 changed, 2 gone" in project.snakemake("--dry-run").text
    assert state() == before


def test_moved_or_touched_code_runs_no_job(project, tmp_path):
    from support import ROOT

    Scenario(project, KINDS["parquet_webdataset"])
    project.build()
    for name in ("rules", "scripts", "profiles", "envs", "src"):
        shutil.copytree(ROOT / name, tmp_path / "new" / name, copy_function=shutil.copy)
    snakefile = shutil.copy(ROOT / "Snakefile", tmp_path / "new")
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "new/src")}
    assert not project.snakemake("-s", snakefile, env=environment).jobs


@pytest.mark.slow
def test_a_trial_with_limit_files_needs_allow_shrink(project):
    scenario = Scenario(project, KINDS["parquet_webdataset"])
    project.build()
    scenario.dataset["source"]["limit_files"] = 1
    assert "allow_shrink=true" in project.snakemake(fails=True).text
    assert project.counts()["read"] == 24
    assert converted(project.snakemake("--config", "allow_shrink=true")) == 0
    assert project.counts()["read"] == 6


@pytest.mark.parametrize(("rows", "most"), [(20, 1.15), (7, 2.2)], ids=["whole", "merged"])
@pytest.mark.slow
def test_disk_use_stays_bounded_over_20_rebuilds(project, rows, most):
    source = {"format": "parquet", "files": "*.parquet"}
    project.configure(source=source, output={"format": "webdataset", "samples_per_shard": 10})
    for version in range(25):
        cells = [random.Random(f"{version} {row}").randbytes(20_000) for row in range(rows)]
        write_parquet(project / f"{version % 6}.parquet", {"cell": cells})
        if version >= 5:
            project.snakemake() if version == 24 else project.build()
    assert disk_use(project / "results", project / "work") < most * disk_use(project / "results")


def test_a_renamed_dataset_is_published_again_from_its_moved_cache(project):
    Scenario(project, KINDS["parquet_webdataset"])
    project.build()
    project.config["datasets"]["renamed"] = project.config["datasets"].pop("data")
    for folder in ("work", "results"):
        (project / folder / "data").rename(project / folder / "renamed")
    assert converted(project.build("renamed")) == 0
    assert project.shards("renamed")[0].name == "renamed-000000.tar"
