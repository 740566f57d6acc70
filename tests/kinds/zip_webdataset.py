from kinds import Kind
from support.inputs import image, write_tsv, write_zip


def dataset(project, folder):
    return {
        "source": {
            "format": "zip",
            "files": f"{folder}/*.zip",
            "key": "stem",
            "table": {"files": f"{folder}/captions.tsv", "key": "file"},
        },
        "output": {
            "format": "webdataset",
            "members": {"jpg": "image", "txt": "caption"},
            "samples_per_shard": 5,
        },
    }


def write(project, folder, number, version):
    """The table gains the rows of each new zip."""
    names = [f"{number}-{row}.jpg" for row in range(3)]
    table = project / f"{folder}/captions.tsv"
    lines = table.read_text().splitlines()[1:] if table.exists() else []
    rows = {name: f"photo {name}" for name in names} | dict(line.split("\t") for line in lines)
    if len(rows) > len(lines):
        write_tsv(table, ("file", "caption"), rows.items())
    members = {name: image((name, version)) for name in names}
    return write_zip(project / f"{folder}/{number}.zip", members)


KIND = Kind(dataset, write, golden="c247d09b005641c9")
