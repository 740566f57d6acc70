"""Readers that do not fit our environment. `make test-trainers` installs them, and runs these."""

import json
import os
import subprocess
import sys
import textwrap

import pytest

from support import ROOT


@pytest.fixture
def beside(project):
    """`beside(name)` is an environment with `envs/trainers/<name>.txt` laid over ours."""

    def environment(name):
        folder = ROOT / ".venv-trainers" / name
        assert folder.is_dir(), "run `make test-trainers`"
        return os.environ | {"PYTHONPATH": str(folder)}

    return environment


@pytest.fixture
def run(project, beside):
    """Runs code there, in the project's folder, and gives what that leaves in `found`."""

    def run(name, *pieces):
        code = "\n".join([*map(textwrap.dedent, pieces), "import json; print(json.dumps(found))"])
        options = {"cwd": project.folder, "env": beside(name), "text": True}
        printed = subprocess.check_output([sys.executable, "-c", code], **options)
        return json.loads(printed.splitlines()[-1])

    return run
