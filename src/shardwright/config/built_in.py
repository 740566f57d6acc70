"""The sources, steps and outputs that come with Shardwright, as a plugin's entry points read."""

BUILT_IN = {
    "source": {
        "parquet": "shardwright.formats.parquet.settings:ParquetFiles",
        "zip": "shardwright.formats.files.settings:Zip",
        "folder": "shardwright.formats.files.settings:Folder",
        "tar": "shardwright.formats.webdataset.settings:Tars",
        "plain_tar": "shardwright.formats.files.settings:PlainTar",
        "csv": "shardwright.formats.csv.settings:Csv",
        "jsonl": "shardwright.formats.jsonl.settings:Jsonl",
        "tfrecord": "shardwright.formats.tfrecord.settings:Tfrecord",
        "datasets": "shardwright.formats.datasets.settings:Datasets",
        "google_tn": "shardwright.formats.google_tn.settings:GoogleTn",
        "lance": "shardwright.formats.lance.settings:LanceTables",
        "dataset": "shardwright.formats.upstream.settings:OneDataset",
        "mix": "shardwright.formats.upstream.settings:Mix",
    },
    "step": {
        "tensors": "shardwright.steps.columns.settings:Tensors",
        "select": "shardwright.steps.columns.settings:Select",
        "rename": "shardwright.steps.columns.settings:Rename",
        "cast": "shardwright.steps.columns.settings:Cast",
        "map_values": "shardwright.steps.columns.settings:MapValues",
        "min_words": "shardwright.steps.columns.settings:MinWords",
        "filter": "shardwright.steps.filter.settings:Filter",
        "explode": "shardwright.steps.columns.settings:Explode",
        "images": "shardwright.steps.images.settings:Images",
        "audio": "shardwright.steps.audio.settings:Audio",
        "video": "shardwright.steps.video.settings:Video",
        "python": "shardwright.steps.python.settings:Python",
        "tokenize": "shardwright.steps.tokenize.settings:Tokenize",
        "pack": "shardwright.steps.pack.settings:Pack",
    },
    "output": {
        "webdataset": "shardwright.formats.webdataset.settings:Webdataset",
        "huggingface": "shardwright.formats.huggingface.settings:Huggingface",
        "lance": "shardwright.formats.lance.settings:Lance",
        "parquet": "shardwright.formats.parquet.settings:Parquet",
        "megatron": "shardwright.formats.megatron.settings:Megatron",
    },
}

OTHER_SOURCE_NAMES = {
    "webdataset": "tar",
    "tsv": "csv",
    "imagefolder": "folder",
    "images": "folder",
}
"""What people may call a source, for the error message."""
