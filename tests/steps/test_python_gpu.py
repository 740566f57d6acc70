"""`python: {gpu: true}`, with GPUs that exist only by name."""

import os

import pytest

from shardwright.config.load import load_config
from shardwright.formats.parquet.read import ParquetSource
from shardwright.storage.build import JobSize
from shardwright.util.errors import BuildError
from shardwright.workflow import gpus, local_gpus
from shardwright.workflow.driver import resources
from support.inputs import write, write_parquet

CODE = """
import os

class Model:
    def __init__(self):
        with open("constructed", "a") as file:
            file.write("x")

    def __call__(self, samples):
        return [sample | {"gpu": os.environ["CUDA_VISIBLE_DEVICES"]} for sample in samples]

def forgetful(samples):
    return [{"gpu": ""} for _ in samples]
"""
WAITING = """
import os, time

def waiting(samples):
    for _ in range(500):
        if not os.path.exists("read-2"):
            time.sleep(0.01)
    return [sample | {"gpu": str(os.path.exists("read-2"))} for sample in samples]
"""
STEP = {"function": "model.py:Model", "batch_size": 2, "gpu": True}
TYPED = STEP | {"types": {"gpu": "string"}}


@pytest.fixture
def two_gpus(project, monkeypatch, tmp_path):
    monkeypatch.setattr(local_gpus, "glob", type("Devices", (), {"glob": lambda pattern: "01"}))
    monkeypatch.setattr(gpus.tempfile, "gettempdir", lambda: str(tmp_path))
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0,1")
    write(project / "model.py", CODE)
    for number in range(5):
        write_parquet(project / f"{number}.parquet", {"n": [number] * 3})
    source = {"format": "parquet", "files": "*.parquet"}
    return project.configure(source=source, output={"format": "lance"})


def test_one_job_takes_the_free_gpu_and_declared_types_need_no_trial(two_gpus, tmp_path):
    with gpus.claim(["0"], tmp_path, pytest.fail):
        outcome = two_gpus.configure(steps=[{"python": TYPED}]).build(gpus=1)
    assert (outcome.jobs["convert"], outcome.made["parts"]) == (1, 5)
    assert (two_gpus / "constructed").read_text() == "x"
    assert [(row["n"], row["gpu"]) for row in two_gpus.rows()[::3]] == [(n, "1") for n in range(5)]


def test_with_no_gpu_on_offer_it_says_so_and_sees_none(two_gpus, capfd):
    two_gpus.configure(steps=[{"python": STEP}]).build(gpus=0)
    assert "`gpu: true` runs on the CPU" in "".join(capfd.readouterr())
    assert {row["gpu"] for row in two_gpus.rows()} == {os.environ["CUDA_VISIBLE_DEVICES"]} == {""}


def test_a_column_cannot_vanish_unnoticed_where_types_are_declared(two_gpus):
    two_gpus.configure(steps=[{"python": TYPED | {"function": "model.py:forgetful"}}])
    with pytest.raises(BuildError, match=r"returned no column 'n'.*`select`"):
        two_gpus.build()


@pytest.mark.parametrize(
    ("steps", "stages"),
    [
        ([STEP], ["scan", "convert"]),
        ([TYPED], ["convert"]),
        ([TYPED | {"gpu": False}, TYPED], ["convert"]),
        ([TYPED, STEP], ["convert"]),
        ([STEP, TYPED | {"gpu": False}], ["scan", "convert"]),
        ([STEP | {"gpu": False}], []),
    ],
)
def test_only_jobs_that_run_the_step_ask_for_a_gpu_and_they_share_the_cores(
    two_gpus, steps, stages
):
    two_gpus.configure(steps=[{"python": step} for step in steps])
    dataset = load_config(two_gpus.config).datasets["data"]
    context = {"cores": 16, "cluster": False, "step_gpus": 2}
    context |= {"inputs": 1, "input_bytes": 1, "table_bytes": 0}
    size = JobSize("a", 1, 1, 1, 9)
    jobs = {s: resources.for_dataset(s, dataset, context) for s in ("scan", "drop_to_factor")}
    jobs |= {s: resources.for_job(s, size, dataset, context) for s in ("survey", "convert")}
    assert [stage for stage, job in jobs.items() if job.gpus] == stages
    assert jobs["convert"].threads == (8 if stages else 1)


def test_the_next_batch_is_read_while_the_function_works(two_gpus, monkeypatch):
    read = ParquetSource.read

    def noting(*arguments):
        for number, batch in enumerate(read(*arguments)):
            write(two_gpus / f"read-{number}", "")
            yield batch

    monkeypatch.setattr(ParquetSource, "read", noting)
    write_parquet(two_gpus / "long/0.parquet", {"n": list(range(100_000))})
    write(two_gpus / "model.py", WAITING)
    two_gpus.configure(
        source={"format": "parquet", "files": "long/*.parquet"},
        steps=[{"filter": "n % 1000 < 2"}, {"python": TYPED | {"function": "model.py:waiting"}}],
    )
    two_gpus.build(gpus=1)
    assert two_gpus.counts() == {"read": 100_000, "written": 200, "filtered": 99_800}
    assert {row["gpu"] for row in two_gpus.rows()} == {"True"}
