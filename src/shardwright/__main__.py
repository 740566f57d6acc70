"""python -m shardwright"""

from shardwright.cli.commands import app

app(prog_name="shardwright")
