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


@pytest.fixture(scope="session")
def siglip():
    """The real model's name. A mirror of the hub may not offer it, and then the test is skipped."""
    from huggingface_hub import snapshot_download

    name = "google/siglip-base-patch16-224"
    try:
        snapshot_download(name, allow_patterns="config.json")
    except OSError as error:
        response = getattr(error.__cause__, "response", None)
        if getattr(response, "status_code", None) in (403, 404):
            pytest.skip(f"the hub answers {response.status_code} for {name}")
        raise
    return name
