"""`shardwright init`: looks at files, and proposes a config for them."""
