# Captioned images in aspect buckets, one bucket a shard, for a diffusion model.
# See docs/recipes.md.

datasets:
  buckets:
    source: {format: folder, files: raw/photos} # a.jpg, and its caption in a.txt
    steps:
      - images: {min_size: 256, buckets: {area: 1024, step: 64}, format: jpg}
    shuffle: true
    output: {format: webdataset, group_by: bucket}
