"""The rows of the `jsonl` job, as one CSV file."""

from benchmarks.jsonl import benchmark

BENCHMARK = benchmark("csv", "csv", "id,score,text\n", '{},{},"{}"\n'.format)
