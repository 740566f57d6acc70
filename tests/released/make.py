"""Builds the project that the upgrade test opens. Run it once for each release:

git worktree add /tmp/release <commit>
PYTHONPATH=/tmp/release/src:/tmp/release/tests .venv/bin/python tests/released/make.py <commit>
"""

import subprocess
import sys
import tempfile
from pathlib import Path

from kinds import all_kinds
from support.clip import save_clip
from support.language import write_tokenizer
from support.project import Project


def main(commit):
    with tempfile.TemporaryDirectory() as folder:
        project = Project(folder)
        write_tokenizer(project / "tokenizer", eos_token="[END]")  # two kinds share it
        for name, kind in all_kinds().items():
            for number in (10, 20, 30, 40):
                kind.write(project, f"raw/{name}", number, 0)
            project.configure(name, **kind.dataset(project, f"raw/{name}"))
        save_clip(project / "clip")
        project.config["datasets"]["zip_lance"]["embed"]["model"] = "clip"
        project.config["datasets"]["jsonl_megatron"]["steps"][0]["tokenize"]["model"] = "tokenizer"
        for name in ("zip_webdataset", "jsonl_huggingface", "zip_lance"):
            curated = {"split": {"test": 0.3}, "dedup": "content", "shuffle": "lance" not in name}
            project.configure(f"{name}_curated", **project.config["datasets"][name], **curated)
        project.configure("csv_webdataset", publish={"to": "published"}).build("csv_webdataset")
        all_kinds()["csv_webdataset"].write(project, "raw/csv_webdataset", 50, 0)
        for name in project.config["datasets"]:
            project.build(name)
        # The POSIX format keeps the nanoseconds by which the cache knows its files.
        archive = Path(__file__).with_name(f"{commit}.tar.xz").absolute()
        content = ["config.yaml", "raw", "tokenizer", "results", "work", "published"]
        subprocess.run(["tar", "--format=posix", "-cJf", archive, *content], cwd=folder, check=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
