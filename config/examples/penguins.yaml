# TFRecords to a Hugging Face DatasetDict, without TensorFlow.
# See docs/recipes.md.

datasets:
  penguins:
    source:
      format: tfrecord # plain, gzip or zlib, whatever the files are called
      files:
        train: "raw/penguin/Split-train/*"
        validation: "raw/penguin/Split-eval/*"
      # Types are inferred from all records. Override those that the records cannot tell:
      # features:
      #   species: {names: [Adelie, Chinstrap, Gentoo]}
    # datasets.load_from_disk("results/penguins")
    output: {format: huggingface}
