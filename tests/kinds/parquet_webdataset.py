import numpy as np

from kinds import Kind
from support.inputs import write_parquet


def dataset(project, folder):
    return {
        "source": {"format": "parquet", "files": f"{folder}/*.parquet"},
        "steps": [{"tensors": {"latent": {"dtype": "float32", "shape": [2, 2]}}}],
        "output": {
            "format": "webdataset",
            "members": {"pickle": ["latent"]},
            "samples_per_shard": 4,
            "remainder": "hold",
        },
    }


def write(project, folder, number, version):
    rows = [np.float32([number, version, row, 0]).tobytes() for row in range(5 + number % 3)]
    return write_parquet(project / f"{folder}/{number}.parquet", {"latent": rows})


KIND = Kind(dataset, write, golden="290a8c59beacb742")
