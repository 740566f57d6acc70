from kinds import Kind
from support.inputs import write_tsv


def dataset(project, folder):
    return {
        "source": {
            "format": "datasets",
            "builder": "csv",
            "options": {"sep": "\t"},
            "files": f"{folder}/*.tsv",
        },
        "output": {"format": "webdataset", "samples_per_shard": 4},
    }


def write(project, folder, number, version):
    rows = [(f"row {row} of file {number}", version) for row in range(3 + number % 4)]
    return write_tsv(project / f"{folder}/{number}.tsv", ["text", "label"], rows)


KIND = Kind(dataset, write, golden="ff18dba46726f551")
