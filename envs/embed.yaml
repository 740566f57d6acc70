# For the rule `embed`. On Linux, pip's torch brings its own CUDA libraries.
channels:
  - conda-forge
dependencies:
  - python=3.11
  - pip
  - pip:
      - charset-normalizer==3.5.3
      - deflate==0.9.0
      - duckdb==2.0.1
      - fsspec==2026.9.0
      - google-crc32c==1.9.1
      - huggingface-hub==2.8.0
      - imagecodecs==2026.3.6
      - isal==1.9.1
      - jinja2==3.1.6
      - numpy==2.4.6
      - pillow==13.0.0
      - protobuf==7.37.1
      - pyarrow==27.0.0
      - pydantic==2.14.4
      - pylance==15.0.0
      - pyyaml==6.0.5
      - sentencepiece==0.2.3
      - tifffile==2026.3.3
      - tokenizers==0.23.3
      - torch==2.13.0
      - transformers==5.27.1
      - xopen==2.1.0
      - xxhash==4.1.0
