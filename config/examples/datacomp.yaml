# Scores a pool of images and captions with CLIP, keeps the best, and encodes those on a GPU.
# See docs/recipes.md.

datasets:
  pool: # costly, and paid once for each input
    source: {format: tar, files: "raw/datacomp/shards/*.tar", key: stem}
    embed: {model: openai/clip-vit-base-patch32, image: jpg, text: txt}
    output: {format: lance}

  benchmark: # the images that a model will be tested on
    source: {format: folder, files: raw/datacomp/eval}
    embed: {model: openai/clip-vit-base-patch32}
    output: {format: lance}

  clip: # cheap: a new threshold or share converts and embeds nothing
    source: {dataset: pool}
    decontaminate: {against: benchmark, column: vector, near: 0.95}
    dedup: {column: vector, near: 0.95, prefer: similarity}
    top: {column: similarity, share: 0.3}
    output: {format: webdataset, members: {jpg: jpg, txt: txt}, shard_names: content}
    publish: {to: published, keep: 5} # a folder, or a URL such as s3://bucket/datasets

  latents: # your own model, on a GPU if there is one
    source: {dataset: clip}
    steps:
      - python:
          function: "config/examples/vae.py:Encoder"
          batch_size: 64
          gpu: true
          types: {latents: {dtype: float16, shape: [4, 32, 32]}} # so no GPU job is spent on types
    output: {format: webdataset, members: {npy: latents, txt: txt}}

# The model in vae.py is an untrained convolution with the shapes of an SD autoencoder. Give it yours
# with `arguments: {weights: vae.pt}` and `depends_on: vae.pt`, or edit the class.
#
# If the pool came with scores, leave out `embed`, and give `top` that column, from each sample's
# .json or a side table. For a fixed threshold, write `where: "similarity > 0.28"`. For a .npy of the
# ids to keep, use the step `filter` with `values_file`.
