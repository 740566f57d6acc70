from kinds import Kind, zip_webdataset


def dataset(project, folder):
    output = {"format": "parquet", "samples_per_shard": 7, "shard_names": "content"}
    return zip_webdataset.dataset(project, folder) | {"output": output}


KIND = Kind(dataset, zip_webdataset.write, golden="501766b34c072bb0")
