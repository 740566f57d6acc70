"""All that a `python` step loads is tracked, and is that step's alone."""

import json
import os
import shutil
import sys
from types import SimpleNamespace

import pytest

from shardwright.storage.cache import step_code as loaded
from shardwright.util.errors import BuildError
from support.inputs import write, write_parquet

LATE = 500
"""A row after those that the types are inferred from."""


def configure(project, files, *functions, name="data", rows=1, **step):
    for path, text in files.items():
        write(project / path, text)
    write_parquet(project / f"raw/{name}.parquet", {"n": list(range(rows))})
    return project.configure(
        name,
        source={"format": "parquet", "files": f"raw/{name}*.parquet"},
        steps=[{"python": {"function": f, **step}} for f in functions or ["step.py:f"]],
        output={"format": "webdataset", "members": {"json": "*"}},
    )


def last(project, name="data"):
    return json.loads(project.samples(name)[-1]["json"])


def install(site, version):
    for old in site.glob("shout-*"):
        shutil.rmtree(old)
    write(site / "shout.py", f"TAG = '{version}'")
    write(site / f"shout-{version}.dist-info/RECORD", "shout.py,,\n")


@pytest.mark.parametrize(
    ("head", "value"),
    [
        ("from lib.clean import TAG", "TAG"),
        ("from .lib import words", "words.TAG"),
        ("import sys; sys.path.insert(0, 'lib'); import words", "words.TAG"),
        ("import importlib", "importlib.import_module('lib.words').TAG"),
        ("import runpy", "runpy.run_path('lib/words.py')['TAG']"),
    ],
)
def test_a_module_counts_however_and_whenever_it_is_loaded(project, head, value):
    files = {
        "step.py": f"{head}\ndef f(s): return {{'tag': {value} if s['n'] == {LATE} else ''}}",
        "lib/clean.py": "from .words import TAG",
        "lib/words.py": "TAG = 'old'",
        "lib/unused.py": "",
    }
    configure(project, files, rows=LATE + 1).build()
    write(project / "lib/unused.py", "changed = True")
    assert not project.build().jobs
    write_parquet(project / "raw/data-0.parquet", {"n": [0]})
    assert project.build().made["parts"] == 1
    write(project / "lib/words.py", "TAG = 'new'")
    assert project.build().made["parts"] == 2
    assert json.loads(project.samples()[LATE]["json"]) == {"tag": "new"}


@pytest.mark.parametrize("function", ["step.py:f", "step.py:C"])
def test_a_module_of_a_removed_input_leaves_no_trace(project, function):
    code = (
        "import always\n"
        "def f(s):\n    if s['n']: import rare\n    return s\n"
        "class C:\n    def __call__(self, s): return f(s)"
    )
    configure(project, {"step.py": code, "always.py": "", "rare.py": ""}, function).build()
    clean = project.manifest()
    assert [file["name"] for file in clean["made_from"]["files"]] == ["always.py", "step.py"]
    write_parquet(project / "raw/data-1.parquet", {"n": [1]})
    project.build()
    (project / "raw/data-1.parquet").unlink()
    assert "parts" not in project.build().made
    assert project.manifest() == clean


def test_a_module_that_appears_counts_and_a_failed_edit_costs_nothing(project):
    code = "try: from extra import TAG\nexcept ImportError: TAG = ''\nf = lambda s: {'tag': TAG}"
    configure(project, {"step.py": code}).build()
    write(project / "extra.py", "TAG = 'here'")
    project.build()
    assert last(project) == {"tag": "here"}
    write(project / "extra.py", "TAG = (")
    with pytest.raises(BuildError, match="SyntaxError"):
        project.build()
    write(project / "extra.py", "TAG = 'here'")
    assert "parts" not in project.build().made


def test_dependencies_count_by_name_and_content(project):
    code = "from pathlib import Path\nf = lambda s: {'de': Path('lists/de/block.txt').read_text()}"
    files = {"step.py": code, "lists/en/block.txt": "cat", "lists/de/block.txt": "", "a.csv": ""}
    configure(project, files | {"lists/fr/block.txt": ""}, depends_on=["lists", "*.csv"]).build()
    write(project / "lists/de/block.txt", "cat")
    project.build()
    assert last(project) == {"de": "cat"}
    (project / "a.csv").rename(project / "b.csv")
    assert project.build().made["parts"] == 1
    write(project / "lists/.DS_Store", "")
    assert not project.build().jobs


def test_a_library_counts_even_where_snakemake_lacks_it(project, tmp_path, monkeypatch):
    install(site := tmp_path / "site", "1.0")
    configure(project, {"step.py": "import shout\nf = lambda s: {'tag': shout.TAG}"})
    with monkeypatch.context() as patch:
        patch.syspath_prepend(site)
        patch.setattr(
            "shardwright.workflow.driver.target.libraries", SimpleNamespace(versions=dict)
        )
        project.build()
        del sys.modules["shout"]
    watched = json.loads((project / "work/data/receipt.json").read_text())["watched"]
    monkeypatch.setattr("shardwright.util.libraries.versions", dict)
    monkeypatch.chdir(project.folder)
    assert not loaded.changes(watched)
    install(site, "2.0")
    assert loaded.changes(watched)


@pytest.mark.slow
def test_stale_results_through_snakemake(project, tmp_path):
    install(site := tmp_path / "site", "1.0")
    options = {"env": os.environ | {"PYTHONPATH": str(site)}}
    step = "import random, utils\nf = lambda s: s | {utils.NAME: random.random()}"
    files = {f"{name}/step.py": step for name in ("one", "two")}
    files |= {f"{name}/utils.py": f"NAME = '{name}'" for name in ("one", "two")}
    configure(project, files, "one/step.py:f", "two/step.py:f", name="twins")
    files = {
        "tokenize.py": "import shout, convert\nfrom json import TAG\n"
        "f = lambda s: {'tags': [shout.TAG, convert.TAG, TAG]}",
        "convert.py": "TAG = 'c'",
        "json.py": "import json\nTAG = json.dumps('j')",
    }
    configure(project, files, "tokenize.py:f", name="names").snakemake(**options)
    assert last(project, "twins").keys() == {"n", "one", "two"}
    assert last(project, "names") == {"tags": ["1.0", "c", '"j"']}

    install(site, "2.0.0")
    assert project.snakemake(**options).jobs["scan"] == 1
    assert last(project, "names")["tags"][0] == "2.0.0"
