from kinds import Kind
from support import inputs


def dataset(project, folder):
    return {
        "source": {"format": "csv", "files": f"{folder}/*.csv", "key_column": "id"},
        "output": {"format": "webdataset", "samples_per_shard": 4},
    }


def write(project, folder, number, version):
    rows = [
        f'0{number}{row},"row {row}, take {version}",{row}.5\n' for row in range(3 + number % 4)
    ]
    return inputs.write(project / f"{folder}/{number}.csv", "".join(["id,caption,score\n", *rows]))


KIND = Kind(dataset, write, golden="3748da6b1512de25")
