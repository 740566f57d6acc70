# A manifest of utterances in long recordings, to 16 kHz FLAC in WebDataset shards.
# See docs/recipes.md.

datasets:
  speech:
    source:
      format: jsonl # rows of audio_filepath, offset, duration and text
      files: "raw/speech/*.jsonl"
      load: {audio: "raw/speech/{audio_filepath}"}
    steps:
      - audio: {sample_rate: 16000, mono: true, format: flac}
    where: "duration BETWEEN 0.5 AND 30"
    split: {shares: {validation: 0.1}, group: audio_filepath}
    shuffle: true
    output: {format: webdataset, members: {flac: audio, txt: text, json: [duration]}}
