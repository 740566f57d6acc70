"""The lines that load a dataset in its readers and trainers. Standard library only."""

import re

from shardwright.config.components import output_named
from shardwright.config.step import IDS, LABELS
from shardwright.storage.result.manifest import Manifest, groups_of, main_split

ONE_GROUP = "one group"
ID_LIST = re.compile(r"list<\w+: u?int\d+>")
TRAINER = "TRL, for your model"
SFT_TRAINER = (
    "import torch, trl; config = trl.SFTConfig(max_length=None, bf16=torch.cuda.is_available()); "
    "trainer = trl.SFTTrainer(model, config, train_dataset=data)"
)
"""By default, TRL would cut each row to 1,024 ids, and refuse to start without a GPU."""


def loading_lines(folder: str, manifest: Manifest) -> dict[str, str]:
    """The code for each reader. The first is one line of Python that sets `data`."""
    output = output_named(manifest["config"]["output"]["format"])
    split = main_split(manifest)
    lines = output.loading_lines(folder, split, manifest["splits"])
    if groups := groups_of(manifest["splits"][split]["shards"]):
        result = f"shardwright.open_result({folder!r})"
        shards = f"list(map(str, {result}.shards({split!r}, group={next(iter(groups))!r})))"
        lines[ONE_GROUP] = "import shardwright; " + output.loading_line_for(shards, folder, split)
    kinds = [manifest.get("columns", {}).get(name, "") for name in (IDS, LABELS)]
    if "datasets" in lines and all(ID_LIST.fullmatch(kind) for kind in kinds):
        lines[TRAINER] = f"{lines['datasets']}; {SFT_TRAINER}"
    return lines
