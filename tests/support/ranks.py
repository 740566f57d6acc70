"""Runs loading lines as training does: on 2 ranks, each with a loader of 2 workers."""

import json
import os
import subprocess
import sys

RANKS = WORKERS = 2


def keys_by_rank(folder, lines, environment=os.environ):
    """For each line, the keys that each rank gets in one epoch."""
    ranks = [
        subprocess.Popen(
            [sys.executable, "-P", __file__, json.dumps(lines), folder / "rendezvous"],
            cwd=folder,
            env={**environment, "RANK": str(rank), "WORLD_SIZE": str(RANKS)}
            | {"GLOO_SOCKET_IFNAME": "lo", "HF_DATASETS_CACHE": str(folder / "hf")},
            stdout=subprocess.PIPE,
        )
        for rank in range(RANKS)
    ]
    try:
        found = [json.loads(rank.communicate(timeout=240)[0].splitlines()[-1]) for rank in ranks]
    finally:
        for rank in ranks:
            rank.kill()
    return {reader: [keys[reader] for keys in found] for reader in lines}


def key_of(sample):
    return sample["__key__"]


def epoch(line):
    from torch.utils.data import DataLoader, DistributedSampler, IterableDataset

    exec(line, names := {})
    data = names["data"]
    if "energon" in line:  # that is a loader already
        return [sample.__key__.rpartition("/")[2] for sample in data]
    sampler = None if isinstance(data, IterableDataset) else DistributedSampler(data)
    return list(DataLoader(data, None, sampler=sampler, num_workers=WORKERS, collate_fn=key_of))


if __name__ == "__main__":
    import torch.distributed

    rank = int(os.environ["RANK"])
    torch.distributed.init_process_group(
        "gloo", f"file://{sys.argv[2]}", rank=rank, world_size=RANKS
    )
    print(json.dumps({reader: epoch(line) for reader, line in json.loads(sys.argv[1]).items()}))
    torch.distributed.barrier()
