# Chats, to packed rows for TRL's SFTTrainer. See docs/recipes.md.

datasets:
  chats:
    source: {format: jsonl, files: "raw/chats/*.jsonl"}
    steps:
      - tokenize: {model: HuggingFaceTB/SmolLM2-135M-Instruct, chat: messages}
    dedup: {column: input_ids}
    split: {validation: 0.02}
    output: {format: parquet}
  finetuning:
    source: {dataset: chats}
    steps:
      - pack: {length: 2048}
    shuffle: true
    output: {format: parquet}
