from kinds import Kind
from support.tfrecords import write_tfrecord


def dataset(project, folder):
    return {
        "source": {
            "format": "tfrecord",
            "files": f"{folder}/*.tfrecord",
            "features": {"label": {"names": ["even", "odd"]}},
        },
        "output": {"format": "huggingface", "samples_per_shard": 4},
    }


def write(project, folder, number, version):
    records = [
        {"name": f"{number}-{row}", "label": row % 2, "point": [0.5, float(version)]}
        for row in range(5 + number % 3)
    ]
    return write_tfrecord(project / f"{folder}/{number}.tfrecord", *records)


KIND = Kind(dataset, write, golden="8aa986f4c2a6a3b7")
