# Google's text-normalization corpus, to tars of tokenised batches for NeMo's duplex decoder.
# See docs/recipes/normalization.md.

datasets:
  normalization:
    source:
      format: google_tn
      files: "raw/tn/output-000[0-8]?-of-00100" # files 0 to 89, the usual training split
      mode: tn # written to spoken; itn is the reverse, and joint is both
      lang: en
      augment: false
    steps:
      - tokenize: {model: google-t5/t5-small, max_length: 80, batch_size: 16}
    output:
      format: webdataset
      members: {pkl: "*"}
      samples_per_shard: 100 # after batching, one stored sample is one batch
      factor: 8 # a multiple of the number of data-parallel ranks
