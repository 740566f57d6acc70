import numpy as np

from kinds import Kind
from support.inputs import write_parquet


def dataset(project, folder):
    """It goes by columns that it does not store."""
    return {
        "source": {"format": "parquet", "files": f"{folder}/*.parquet"},
        "dedup": {"column": "vector", "near": 0.99, "prefer": "score"},
        "top": {"column": "score", "share": 0.8},
        "output": {"format": "webdataset", "members": {"txt": "text"}, "samples_per_shard": 4},
    }


def write(project, folder, number, version):
    """The first row of every input is nearly the same."""
    vectors = np.random.default_rng([number, version]).normal(size=(6, 16))
    vectors[0] += 100
    columns = {
        "text": [f"file {number}, row {row}, take {version}" for row in range(6)],
        "vector": list(vectors),
        "score": [5 + number % 3, *range(5)],
    }
    return write_parquet(project / f"{folder}/{number}.parquet", columns)


KIND = Kind(dataset, write, golden="acdab1154d4b5900")
