# Web text, to GPT-2 token ids for Megatron. See docs/recipes/pretraining.md.

datasets:
  pretraining:
    source: {format: jsonl, files: "raw/web/*.jsonl.zst"}
    steps:
      - min_words: {column: text, count: 50}
      - tokenize: {model: openai-community/gpt2, documents: true}
    dedup: {column: text} # compared, but not stored
    split: {validation: 0.001}
    output: {format: megatron}
