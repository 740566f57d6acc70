# Web text and code, to a mix of GPT-2 token ids for Megatron. See docs/recipes.md.

datasets:
  benchmark:
    source: {format: jsonl, files: "raw/benchmark/*.jsonl"}
    output: {format: parquet}
  web: &corpus
    source: {format: jsonl, files: "raw/web/*.jsonl.zst"}
    steps:
      - min_words: {column: text, count: 50}
      - tokenize: {model: openai-community/gpt2, documents: true}
    decontaminate: {against: benchmark, column: text, ngram: 13}
    dedup: {column: text, minhash: 0.8}
    split: {validation: 0.001}
    output: {format: parquet}
  code:
    <<: *corpus
    source: {format: jsonl, files: "raw/code/*.jsonl.zst"}
  pretraining:
    source: {mix: {web: 0.7, code: 0.3}, budget: {tokens: 1_000_000_000}}
    output: {format: megatron}

# For one corpus, give `web` the output `megatron`, and leave out the mix.
#
# From the options of Megatron's preprocess_data.py:
#   --json-keys body    tokenize.input: body
#   --tokenizer-model   tokenize.model
#   --append-eod        always; tokenize.end_token chooses the token
# An empty text becomes the end id alone, unless `min_words` leaves it out. There is no need for
# merge_datasets.py, as --data-path takes several files.
