# Zipped images and one caption table, to shards for GroupViT and open_clip.
# The zips are as the yfcc100m downloader leaves them, and the table has the columns file and caption.
# See docs/recipes.md.

datasets:
  yfcc14m:
    source:
      format: zip
      files: "raw/yfcc/*.zip"
      key: stem # the photo's hash, so that one downloaded twice is stored once
      table: {files: raw/yfcc14m_dataset.tsv, key: file}
      # For zips that hold all of YFCC100M, of which the table lists a subset:
      # table: {files: raw/yfcc14m_dataset.tsv, key: file, unmatched: filter}
    steps:
      - min_words: {column: caption, count: 2}
    output:
      format: webdataset
      members: {jpg: image, txt: caption}
      bytes_per_shard: 1GB
      samples_per_shard: 100000
