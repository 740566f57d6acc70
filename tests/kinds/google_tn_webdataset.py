from kinds import Kind
from support.inputs import write as write_file
from support.language import write_tokenizer


def dataset(project, folder):
    write_tokenizer(project / "tokenizer")
    return {
        "source": {"format": "google_tn", "files": f"{folder}/output-*"},
        "steps": [{"tokenize": {"model": "tokenizer", "batch_size": 2}}],
        "output": {"format": "webdataset", "members": {"pkl": "*"}, "samples_per_shard": 2},
    }


def write(project, folder, number, version):
    sentences = [
        f"PLAIN\t{version}\t<self>\nCARDINAL\t{number}\t{row}\nPUNCT\t.\tsil\n<eos>\t<eos>\n"
        for row in range(6 + number % 2)
    ]
    return write_file(project / f"{folder}/output-{number}", "".join(sentences))


KIND = Kind(dataset, write, golden="b54ff857f1e163d5")
