"""The sources `zip`, `plain_tar` and `folder`, whose samples are named files."""
