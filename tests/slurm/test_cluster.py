"""The demo through `profiles/slurm` on a real controller. `make test-slurm` runs this."""

import copy
import os
import signal
import subprocess
import time
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import pytest

from kinds import zip_lance
from shardwright.cli import demo
from shardwright.config.files import read_config
from support import ROOT
from support.clip import use_tiny_clip
from support.inputs import write, write_parquet
from support.project import Project

pytestmark = pytest.mark.slurm

# The shipped profile, polling as no shared cluster would like.
SLURM = ["--profile", ROOT / "profiles/slurm", "--slurm-init-seconds-before-status-checks", "1"]
SLURM += ["--seconds-between-status-checks", "1", "--latency-wait", "5"]
# As the profile's comments suggest.
ROUTE = "convert:slurm_partition='gpu' if wildcards.dataset == 'latents' else 'main'"
SLURM += ["--set-resources", "embed:slurm_partition=gpu", ROUTE]
CHAIN = list(read_config(demo.EXAMPLES / "datacomp.yaml")["datasets"])
OTHERS = [name for name in read_config(demo.CONFIG)["datasets"] if name not in CHAIN]
SMALL_INPUTS = 1000


class SlurmJob(NamedTuple):
    number: int
    rule: str
    dataset: str
    state: str
    gpu: bool
    partition: str
    cpus: int


def slurm_jobs():
    """Each job that the controller knows."""
    fields = "JobID: ,Comment: ,State: ,Partition: ,NumCPUs: ,tres-per-job:"
    command = ["squeue", "--noheader", "--states=all", "--Format", fields]
    jobs = []
    for line in subprocess.check_output(command, text=True).splitlines():
        number, comment, state, partition, cpus, gres = line.split()
        rule, _, wildcards = comment.removeprefix("rule_").partition("_wildcards_")
        dataset, gpu = wildcards.partition("_")[0], "gpu" in gres
        jobs.append(SlurmJob(int(number), rule, dataset, state, gpu, partition, int(cpus)))
    return sorted(jobs)


def demo_project(folder):
    assert "ClusterName=private" in Path("/etc/slurm/slurm.conf").read_text(), "use with-slurm"
    project = Project(folder)
    demo.write_inputs(project / "raw")
    project.config = read_config(demo.CONFIG)
    project.configure("diffusiondb", embed={"text": "prompt"})
    use_tiny_clip(project.config)
    return project


def submit(project, *names):
    earlier = len(slurm_jobs())
    project.snakemake(*names, *SLURM, cores=None, timeout=1800)
    project.jobs = slurm_jobs()[earlier:]
    assert {job.state for job in project.jobs} == {"COMPLETED"}
    return project


@pytest.fixture(scope="module")
def chain(tmp_path_factory):
    """DataComp's four datasets, of which only the last is asked for."""
    return submit(demo_project(tmp_path_factory.mktemp("chain")), "latents")


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    project = demo_project(tmp_path_factory.mktemp("cluster"))
    for number in range(SMALL_INPUTS):
        write_parquet(project / f"raw/small/{number}.parquet", {"n": [number] * 3})
    project.configure(
        "small",
        source={"format": "parquet", "files": "raw/small/*.parquet"},
        output={"format": "webdataset", "samples_per_shard": 5},
    )
    return submit(project, *OTHERS, "small")


def built_locally(project, name):
    local = Project(project.folder)
    local.config = copy.deepcopy(project.config) | {"output_dir": "local", "work_dir": "local-work"}
    local.build(name)
    return local


def assert_as_local(project, name):
    content = zip_lance.content if name == "diffusiondb" else Project.checksums
    assert content(project, name) == content(built_locally(project, name), name)


def test_in_a_chain_only_the_jobs_of_embed_and_of_a_gpu_step_held_the_gpu(chain):
    holders = [job for job in chain.jobs if job.gpu]
    assert sorted((job.rule, job.dataset) for job in holders) == [
        ("convert", "latents"),
        ("embed", "benchmark"),
        ("embed", "pool"),
    ]
    assert [job for job in chain.jobs if job.partition == "gpu"] == holders
    assert {job.cpus for job in holders} == {8}


def test_a_chain_is_built_in_order_and_as_locally(chain):
    for first, then in [("pool", "clip"), ("benchmark", "clip"), ("clip", "latents")]:
        before, after = ([j.number for j in chain.jobs if j.dataset == n] for n in (first, then))
        assert max(before) < min(after)
    local = built_locally(chain, "latents")
    assert chain.samples("clip") == local.samples("clip")
    assert chain.counts("latents") == local.counts("latents")


@pytest.mark.parametrize("name", [*OTHERS, "small"])
def test_results_equal_a_local_build(cluster, name):
    assert_as_local(cluster, name)


def test_only_the_embed_job_held_a_gpu(cluster):
    assert [job.rule for job in cluster.jobs if job.gpu] == ["embed"]


def test_planning_is_submitted_and_trivial_steps_are_not(cluster):
    assert {job.rule for job in cluster.jobs} == {
        "scan", "convert", "embed", "drop_to_factor", "merge_remainders", "write_indexes",
    }  # fmt: skip


def test_a_thousand_inputs_need_few_submissions(cluster):
    assert len(cluster.manifest("small")["inputs"]) == SMALL_INPUTS
    assert 0 < sum(job.dataset == "small" for job in cluster.jobs) <= 50


def test_an_added_input_converts_alone_and_a_cancelled_job_is_redone(cluster):
    write_parquet(cluster / "raw/small/extra.parquet", {"n": [-1] * 7})
    parts = cluster / "work/small/parts"
    before = {path: path.stat().st_mtime_ns for path in parts.iterdir()}
    earlier = len(slurm_jobs())

    def converts():
        return [job for job in slurm_jobs()[earlier:] if job.rule == "convert"]

    command = cluster.command("small", *SLURM, cores=None)
    with subprocess.Popen(command, cwd=cluster.folder) as build:
        while not (running := [job for job in converts() if job.state == "RUNNING"]):
            assert build.poll() is None
            time.sleep(0.1)
        subprocess.run(["scancel", str(running[0].number)], check=True)
    assert build.returncode == 0
    assert Counter(job.state for job in converts()) == {"CANCELLED": 1, "COMPLETED": 1}
    after = {path: path.stat().st_mtime_ns for path in parts.iterdir()}
    assert [path.name[:13] for path, _ in after.items() - before.items()] == ["extra.parquet"]
    assert_as_local(cluster, "small")


HELD_STEP = """
import os, pathlib, time

def hold(sample):
    pathlib.Path(f"on-{os.environ.get('SLURMD_NODENAME')}").touch()
    while sample["n"] % 10 == 5 and not os.path.exists("go"):
        time.sleep(0.1)
    return sample | {"square": sample["n"] ** 2}
"""


def test_a_chain_runs_on_three_nodes_and_survives_the_loss_of_one(project):
    """It comes last, as the node stays down."""
    for number in range(3):
        write_parquet(
            project / f"raw/{number}.parquet", {"n": range(10 * number, 10 * number + 10)}
        )
    write(project / "held.py", HELD_STEP)
    project.configure(
        "first",
        source={"format": "parquet", "files": "raw/*.parquet"},
        steps=[{"python": {"function": "held.py:hold", "types": {"square": "int64"}}}],
        output={"format": "webdataset", "samples_per_shard": 10},
    )
    output = {"format": "webdataset", "samples_per_shard": 5}
    project.configure("second", source={"dataset": "first"}, output=output)
    project.config["inputs_per_job"] = 1
    # Each submission waits for a poll, and the tests above submit these rules.
    rules = "localrules: scan, drop_to_factor, write_indexes"
    snakefile = write(project / "Snakefile", f"include: {str(ROOT / 'Snakefile')!r}\n{rules}\n")

    command = project.command("second", *SLURM, "-s", snakefile, cores=None)
    with subprocess.Popen(command, cwd=project.folder) as build:
        try:
            deadline = time.monotonic() + 300
            while len(list(project.folder.glob("on-node[123]"))) < 3:
                assert build.poll() is None and time.monotonic() < deadline
                time.sleep(0.1)
            os.kill(int(Path("/run/slurm/node3.pid").read_text()), signal.SIGKILL)
            # The controller would do this itself after `SlurmdTimeout`, five minutes.
            down = ["scontrol", "update", "NodeName=node3", "State=DOWN", "Reason=stopped"]
            subprocess.run(down, check=True)
            (project / "go").touch()
            assert build.wait(600) == 0
        finally:
            build.kill()
    assert project.counts("second") == {"read": 30, "written": 30}
    local = built_locally(project, "second")
    for name in ("first", "second"):
        assert project.checksums(name) == local.checksums(name)
