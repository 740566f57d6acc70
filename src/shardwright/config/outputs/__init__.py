"""The settings of each output, and the list of them."""

from shardwright.config.outputs.huggingface import Huggingface
from shardwright.config.outputs.lance import Lance
from shardwright.config.outputs.webdataset import Webdataset

Output = Webdataset | Huggingface | Lance
