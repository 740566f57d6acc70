# For every rule but `embed`. Libraries come from pip, at the versions of constraints.txt, because
# conda-forge lags behind them and a result should not depend on how it was installed.
channels:
  - conda-forge
dependencies:
  - python=3.11
  - pip
  - pip:
      - av==18.1.1
      - charset-normalizer==3.5.3
      - datasets==5.2.0
      - faiss-cpu==1.16.1
      - deflate==0.9.0
      - duckdb==2.0.1
      - fsspec==2026.9.0
      - google-crc32c==1.9.1
      - huggingface-hub==2.8.0
      - isal==1.9.1
      - jinja2==3.1.6
      - joblib==1.6.0
      - numpy==2.4.6
      - pandas==3.1.2
      - pillow==13.0.0
      - protobuf==7.37.1
      - pyarrow==27.0.0
      - pydantic==2.14.4
      - pylance==15.0.0
      - pyyaml==6.0.5
      - s3fs==2026.9.0
      - sacremoses==0.2.0
      - sentencepiece==0.2.3
      - soxr==1.2.0
      - tenacity==9.2.1
      - threadpoolctl==3.8.0
      - tifffile==2026.3.3
      - tokenizers==0.23.3
      - transformers==5.27.1
      - xopen==2.1.0
      - xxhash==4.1.0
