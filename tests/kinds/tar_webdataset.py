from kinds import Kind
from support.archives import write_tar
from support.inputs import image


def dataset(project, folder):
    return {
        "source": {"format": "tar", "files": f"{folder}/*.tar"},
        "steps": [{"min_words": {"column": "txt", "count": 2}}],
        "output": {"format": "webdataset", "samples_per_shard": 4},
    }


def write(project, folder, number, version):
    members = {}
    for row in range(3 + number % 4):
        members[f"{row}.jpg"] = image((number, row, version))
        members[f"{row}.txt"] = f"photo {row} of trip {number}"
    return write_tar(project / f"{folder}/{number}.tar", members, compress=number % 2 == 1)


KIND = Kind(dataset, write, golden="cfdfc39ead516a5f")
