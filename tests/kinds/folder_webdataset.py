from itertools import count

from kinds import Kind
from shardwright.formats.files.listing import starts_input
from support.archives import write_folder
from support.inputs import image


def dataset(project, folder):
    return {
        "source": {"format": "folder", "files": f"{folder}/**/*.jpg"},
        "output": {"format": "webdataset", "samples_per_shard": 5},
    }


def write(project, folder, number, version):
    """A sub-folder, whose names are chosen so that it is exactly one input."""
    first = next(row for row in count() if starts_input(f"{number}/{row}.jpg"))
    later = [row for row in range(first, first + 9) if not starts_input(f"{number}/{row}.jpg")]
    members = {}
    for row in [first, *later[: 2 + number % 3]]:
        members[f"{row}.jpg"] = image((number, row, version))
        members[f"{row}.txt"] = f"photo {row} of trip {number}"
    return write_folder(project / f"{folder}/{number}", members)


KIND = Kind(dataset, write, golden="9da7a734ecfeee9a")
