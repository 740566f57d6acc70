# DiffusionDB's zipped images and its metadata table, to a Lance table that can be searched by text.
# See docs/recipes.md.

datasets:
  diffusiondb:
    source:
      format: zip
      files: "raw/diffusiondb/images/part-*.zip" # all that are there; 2,000 zips are the 2M set
      table: {files: raw/diffusiondb/metadata.parquet, key: image_name}
      # The Large set is diffusiondb-large-part-*/*.zip, with the table metadata-large.parquet.
      # The subsets 2m_first_10k and 2m_first_100k start at the second zip:
      # exclude: part-000001.zip
      # limit_files: 10 # or 100
    steps:
      - map_values:
          column: sampler
          values:
            1: ddim
            2: plms
            3: k_euler
            4: k_euler_ancestral
            5: k_heun
            6: k_dpm_2
            7: k_dpm_2_ancestral
            8: k_lms
            9: others
      # A value that does not fit rejects its row. The timestamp is UTC, and may be null.
      - cast:
          seed: uint32
          step: uint16
          cfg: float32
          width: uint16
          height: uint16
          timestamp: timestamp[s]
          image_nsfw: float32
          prompt_nsfw: float32
      - select:
          [prompt, seed, step, cfg, sampler, width, height, timestamp, image_nsfw, prompt_nsfw, image]
    embed:
      model: openai/clip-vit-base-patch32
      normalize: false # the model's raw vectors; without this line they have length 1
      # text: prompt # adds text_vector, and similarity between prompt and image
    output: {format: lance}
