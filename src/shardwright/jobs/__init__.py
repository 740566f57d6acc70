"""A build of one dataset, the jobs that it is made of, and what they hand each other."""
