import pytest
from hypothesis import settings

from support.project import Project
from support.s3 import bucket, s3_server  # noqa: F401

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption(
        "--thorough",
        action="store_true",
        help="run every incremental event through `snakemake` for every kind, and more seeds",
    )


def pytest_make_parametrize_id(val, argname):
    """Bytes may hold the time, as a gzip's or zip's do, and all workers must agree on each id."""
    return argname if isinstance(val, bytes) else None


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path / "project")
