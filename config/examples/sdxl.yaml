# Precomputed SDXL embeddings and latents, from parquet to shards for NeMo multimodal.
# See docs/recipes.md.

datasets:
  sdxl:
    source: {format: parquet, files: "raw/sdxl/*.parquet"}
    steps:
      # Each cell is raw float32 with no header. One of another length is rejected.
      - tensors:
          prompt_embeds: {dtype: float32, shape: [77, 2048]}
          pooled_prompt_embeds: {dtype: float32, shape: [1280]}
          latents_256: {dtype: float32, shape: [4, 32, 32]}
    output:
      format: webdataset
      # One <key>.pickle a sample, holding a dict of NumPy arrays.
      members: {pickle: [prompt_embeds, pooled_prompt_embeds, latents_256]}
      samples_per_shard: 5000 # NeMo's chunk_size; about 3.3 GB
      remainder: hold # NeMo wants equal shards; the rest waits for more data
      # factor: 8             # your number of data-parallel ranks

# Latents are stored as they came, and NeMo does not scale them with `precache_mode: both`.
# For such rows, pandas writes Parquet pages of 650 MB, and a job needs about three times that.
