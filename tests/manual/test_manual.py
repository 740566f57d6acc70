"""Every YAML example in the manual is built, and every link leads somewhere."""

import re
import shutil
import textwrap

import pytest
import yaml

from support import ROOT
from support.clip import use_tiny_clip
from support.inputs import write
from support.manual import OTHER_DATASETS, STAND_INS, write_inputs
from support.media import needs_ffmpeg

PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/**/*.md"))]
WITH_EXAMPLES = [page for page in PAGES if "```yaml" in page.read_text()]


def name_of(page):
    return str(page.relative_to(ROOT))


def blocks(text, language):
    return [textwrap.dedent(block) for block in re.findall(f"```{language}\n(.*?)```", text, re.S)]


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    return write_inputs(tmp_path_factory.mktemp("manual"))


def completed(shown, opening):
    """The datasets that an example stands for. A part of one continues the page's first."""
    if "datasets" in shown:
        return shown["datasets"]
    shown = {"steps": shown} if isinstance(shown, list) else shown
    if "source" in shown:
        return {"example": {"output": {"format": "parquet"}} | shown}
    *_, last = opening.values()
    return {"example": {"source": last["source"], "output": last["output"]} | shown}


@needs_ffmpeg
@pytest.mark.slow
@pytest.mark.xdist_group("manual")
@pytest.mark.parametrize("page", WITH_EXAMPLES, ids=name_of)
def test_every_example_runs(page, inputs, project, bucket):
    shutil.copytree(inputs, project.folder, dirs_exist_ok=True)
    text = page.read_text().replace("s3://bucket", bucket.url)
    for theirs, ours in STAND_INS.items():
        text = text.replace(theirs, ours)
    if f"{bucket.url}/corpus" in text:
        bucket.put("corpus/a/1.parquet", (project / "raw/about/scores.parquet").read_bytes())
    for code in blocks(text, "python"):
        if named := re.match(r"# (\w+\.py)\n", code):
            write(project / named[1], code)
    examples = [yaml.safe_load(block) for block in blocks(text, "yaml")]
    for number, shown in enumerate(examples):
        if "set-resources" in shown:
            check_profile(project, shown)
        else:
            project.config = {"output_dir": f"results-{number}"} if number else {}
            check_build(project, completed(shown, examples[0]["datasets"]))


def check_build(project, datasets):
    project.config["datasets"] = OTHER_DATASETS | datasets
    if "openai/clip" in str(datasets):
        use_tiny_clip({"datasets": datasets})
    for name in datasets:
        project.build(name)
        counts = project.counts(name)
        assert counts["written"], name
        assert "rejected" not in counts, project.dropped(name)


def check_profile(project, profile):
    write(project / "profile/config.yaml", yaml.safe_dump(profile))
    project.config = {"datasets": {"benchmark": OTHER_DATASETS["benchmark"]}}
    outcome = project.snakemake("--profile", "profile", "--forceall")
    for rule, resources in profile["set-resources"].items():
        job = re.search(rf"(?:rule|checkpoint) {rule}:\n.*?resources: (.*?)\n", outcome.text, re.S)
        assert all(f"{name}=" in job[1] for name in resources)


def anchors(page):
    titles = re.findall(r"^#+ (.*)", re.sub(r"```.*?```", "", page.read_text(), flags=re.S), re.M)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", [*PAGES, ROOT / "config/README.md"], ids=name_of)
def test_every_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"
