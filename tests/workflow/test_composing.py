"""Shardwright as Snakemake users expect it: among their own rules, and under Snakemake's flags."""

import re
import shutil

import pytest

from kinds import all_kinds
from support import ROOT
from support.inputs import write, write_parquet
from support.scenario import Scenario

KIND = all_kinds()["parquet_webdataset"]
ROWS = {"source": {"format": "jsonl", "files": "raw/*.jsonl"}, "output": {"format": "huggingface"}}
OWN_RULES = """
rule download:
    output: "raw/{number}.jsonl"
    shell: '''echo '{{"n": {wildcards.number}}}' > {output}'''

rule train:
    input: MANIFEST
    output: "model.txt"
    shell: "grep -m1 -A1 counts {input} > {output}"

onsuccess:
    print("my handler", config["learning_rate"])
"""
HEAD = """
import shardwright
configfile: "config.yaml"

rule all:
    input: "model.txt"
"""
MODULE = "module sw:\n    snakefile: shardwright.snakefile()\n    config: config\n"


def own_workflow(project, use, manifest="results/data/manifest.json"):
    write(project / "Snakefile", HEAD + use + OWN_RULES.replace("MANIFEST", repr(manifest)))
    project.config["learning_rate"] = 0.125
    project.configure(needs=["raw/1.jsonl", "raw/2.jsonl"], **ROWS)
    return lambda *arguments, **options: project.snakemake("-s", "Snakefile", *arguments, **options)


@pytest.mark.slow
def test_as_a_module_between_a_download_and_a_training_rule(project):
    use = MODULE + "use rule * from sw as sw_*\n"
    snakemake = own_workflow(project, use, "results/second/manifest.json")
    second = {"source": {"dataset": "data"}, "output": {"format": "webdataset"}}
    project.configure("second", **second, publish={"to": "store"})
    first = snakemake()
    assert (first.jobs["download"], first.jobs["sw_write_indexes"], first.jobs["train"]) == (
        2,
        2,
        1,
    )
    assert first.text.index("second: published") < first.text.index("rule train:")
    assert "my handler 0.125" in first.text
    assert "2 read = 2 written" in first.text
    assert not snakemake().jobs
    shutil.rmtree(project / ".snakemake")
    assert not snakemake().jobs

    project.configure(needs=["raw/1.jsonl", "raw/2.jsonl", "raw/3.jsonl"])
    grown = snakemake()
    assert (grown.jobs["download"], grown.made["parts"], grown.jobs["train"]) == (1, 2, 1)
    assert '"read": 3' in (project / "model.txt").read_text()

    write(project / "raw/unlisted.jsonl", '{"n": 9}\n')
    assert snakemake().jobs["train"] == 1
    assert '"read": 4' in (project / "model.txt").read_text()
    assert not snakemake().jobs


@pytest.mark.parametrize(
    ("use", "folder"),
    [
        (MODULE + '    prefix: "sub"\nuse rule * from sw\n', "sub/results"),
        (f'include: "{ROOT}/Snakefile"\n', "results"),
    ],
    ids=["module with a prefix", "include"],
)
@pytest.mark.slow
def test_other_ways_into_a_workflow(project, use, folder):
    snakemake = own_workflow(project, use, f"{folder}/data/manifest.json")
    assert "my handler" in snakemake().text
    assert '"read": 2' in (project / "model.txt").read_text()
    assert not snakemake().jobs


def test_a_need_that_no_rule_makes_is_an_error(project):
    write(project / "raw/1.jsonl", '{"n": 1}\n')
    project.configure(**ROWS).build()
    project.configure(needs="raw/2.jsonl")
    assert "raw/2.jsonl" in project.snakemake(fails=True).text


def test_the_manifest_is_a_target_without_hooks_and_jobs_name_their_inputs(project):
    scenario = Scenario(project, KIND, numbers=(1, 2))
    project.build()
    for number in (3, 4, 5):
        scenario.write(number)
    dry = project.snakemake("--dry-run").text
    assert re.search(r"to convert: 3 inputs, .*\n  3.parquet \(\d+ B\)\n  4.parquet", dry)
    assert "1.parquet" not in dry

    project.config["inputs_per_job"] = 2
    text = project.snakemake("results/data/manifest.json", "--no-hooks").text
    assert set(re.findall(r"input=(\S+)", text)) == {"3.parquet+1", "5.parquet"}
    assert "31 read" in text
    assert "max_rss" in (project / "work/data/benchmarks/convert/5.parquet.tsv").read_text()
    scenario.assert_as_clean()


@pytest.mark.parametrize(
    ("flags", "parts"), [(["-F"], 2), (["-R", "convert"], 2), (["-R", "merge_remainders"], 0)]
)
def test_forced_work_is_done_again(project, flags, parts):
    scenario = Scenario(project, KIND, numbers=(1, 2))
    project.build()
    before = scenario.content()
    made = project.snakemake(*flags).made
    assert (made["parts"], made["shards"]) == (parts, 1)
    assert scenario.content() == before
    assert not project.build().jobs


@pytest.mark.parametrize("flag", ["--touch", "--delete-all-output"])
def test_flags_that_would_break_a_dataset_are_refused(project, flag):
    scenario = Scenario(project, KIND, numbers=(1, 2))
    project.build()
    before = scenario.content()
    scenario.write(3)
    assert re.search(f"Error: (data: )?{flag}", project.snakemake(flag, fails=True).text)
    assert scenario.content() == before


def test_keep_going_finishes_the_other_datasets_and_fails(project):
    write_parquet(project / "a.parquet", {"n": [1]})
    project.configure("needs", **ROWS)  # named like a rule that came after the release
    project.configure(source={"format": "parquet", "files": "*.parquet"}, output=ROWS["output"])
    outcome = project.snakemake("--keep-going", fails=True)
    assert outcome.code == 1
    assert "Error: needs: source.files: 'raw/*.jsonl' matches no file" in outcome.text
    assert project.counts() == {"read": 1, "written": 1}


@pytest.mark.slow
def test_a_dataset_that_reads_the_files_of_another_is_built_after_it(project):
    scenario = Scenario(project, KIND, numbers=(1, 2))
    source = {"format": "tar", "files": "results/*/train/data-*.tar"}
    project.configure("second", source=source, output={"format": "huggingface"})
    project.build()
    scenario.write(3)
    project.snakemake("data", "second")
    assert project.counts("second")["read"] == project.counts()["written"] == 16
