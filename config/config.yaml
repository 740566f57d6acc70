# The demo: six example jobs at toy size. `make demo` writes their inputs to raw/.
# A config of your own replaces this one: snakemake --cores 4 --configfile my.yaml
# config/README.md explains every key, and config/examples/ has these jobs at full size.

datasets:
  sdxl: # precomputed diffusion embeddings, for NeMo multimodal
    source: {format: parquet, files: "raw/sdxl/*.parquet"}
    steps:
      - tensors:
          prompt_embeds: {dtype: float32, shape: [77, 2048]}
          pooled_prompt_embeds: {dtype: float32, shape: [1280]}
          latents_256: {dtype: float32, shape: [4, 32, 32]}
    output:
      format: webdataset
      members: {pickle: [prompt_embeds, pooled_prompt_embeds, latents_256]}
      samples_per_shard: 8
      remainder: hold

  yfcc14m: # zipped images and one caption table, for GroupViT and open_clip
    source:
      format: zip
      files: "raw/yfcc/*.zip"
      key: stem
      table: {files: raw/yfcc14m_dataset.tsv, key: file}
    steps:
      - min_words: {column: caption, count: 2}
    output:
      format: webdataset
      members: {jpg: image, txt: caption}
      bytes_per_shard: 1MB
      samples_per_shard: 100000

  normalization: # the Google text-normalization corpus (made up here), for NeMo's duplex decoder
    source: {format: google_tn, files: "raw/tn/output-*-of-00100", mode: tn, lang: en}
    steps:
      - tokenize: {model: google-t5/t5-small, max_length: 80, batch_size: 16}
    output:
      format: webdataset
      members: {pkl: "*"}
      samples_per_shard: 10 # after batching, one stored sample is one batch
      factor: 8

  penguins: # TFRecords (synthetic here) to a DatasetDict, without TensorFlow
    source:
      format: tfrecord
      files: {train: "raw/penguin/Split-train/*", validation: "raw/penguin/Split-eval/*"}
    output: {format: huggingface}

  diffusiondb: # images and metadata to a searchable table
    source:
      format: zip
      files: "raw/diffusiondb/images/part-*.zip"
      table: {files: raw/diffusiondb/metadata.parquet, key: image_name}
    embed: {model: google/siglip-base-patch16-224} # an 800 MB download
    output: {format: lance}

  # DataComp's job, in four datasets: score a pool, keep the best, and encode those.
  pool:
    source: {format: tar, files: "raw/datacomp/shards/*.tar", key: stem}
    embed: {model: google/siglip-base-patch16-224, image: jpg, text: txt}
    output: {format: lance}

  benchmark:
    source: {format: folder, files: raw/datacomp/eval}
    embed: {model: google/siglip-base-patch16-224}
    output: {format: lance}

  clip: # results/clip/dropped.parquet has a test image, a copy, and the wrong captions
    source: {dataset: pool}
    decontaminate: {against: benchmark, column: vector, near: 0.95}
    dedup: {column: vector, near: 0.95, prefer: similarity}
    top: {column: similarity, share: 0.75}
    output: {format: webdataset, members: {jpg: jpg, txt: txt}, shard_names: content}
    publish: {to: published, keep: 5} # a folder, or a URL such as s3://bucket/datasets

  latents:
    source: {dataset: clip}
    steps:
      - python:
          function: "raw/datacomp/vae.py:Encoder"
          batch_size: 64
          gpu: true
          types: {latents: {dtype: float16, shape: [4, 32, 32]}}
    output: {format: webdataset, members: {npy: latents, txt: txt}}
