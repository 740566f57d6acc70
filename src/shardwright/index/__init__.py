"""The planner: pure, columnar functions from the parts' indexes to the shards' recipes."""
