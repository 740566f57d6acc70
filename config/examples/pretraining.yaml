# Web text and code, to a mix of GPT-2 token ids for Megatron. See docs/recipes/pretraining.md.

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
