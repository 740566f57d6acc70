# Google's text-normalization corpus, to tars of tokenised batches for NeMo's duplex decoder.
# See docs/recipes.md.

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

# From the options of NeMo's tarring script:
#   decoder_data_augmentation       source.augment
#   transformer_name                tokenize.model
#   max_seq_length, min_seq_length  tokenize.max_length, tokenize.min_length
#   num_batches_per_tarfile         output.samples_per_shard
#
# For English with t5-small, every instance of the standard test slice has the ids that NeMo 2.0's
# own dataset class gives it, in both directions. Unlike with NeMo:
#   - the order is fixed by `seed`, and a file's last sentence is kept;
#   - class ids come from `source.classes`, and not from the classes that occur in each file;
#   - batches that fill no tar are held back, and a malformed line only rejects its sentence;
#   - the padded places of `labels` are -100, where NeMo changes every id 0;
#   - a batch is a plain dict of lists, which loads without transformers or NumPy.
# NeMo reads tars only to train the decoder, and not to validate it.
