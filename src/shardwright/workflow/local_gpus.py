"""Finds this machine's GPUs."""

import glob
import os
from itertools import takewhile


def local_gpus() -> list[str]:
    """This machine's NVIDIA GPUs, as values for CUDA_VISIBLE_DEVICES, without loading torch."""
    # WSL has no device for each GPU, only the driver's library.
    devices = glob.glob("/dev/nvidia[0-9]*") or glob.glob("/usr/lib/wsl/lib/libcuda.so.1")
    present = [str(number) for number in range(len(devices))]
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    if visible is None or not present:
        return present
    # CUDA stops at the first entry that names no GPU.
    named = (gpu.strip() for gpu in visible.split(","))
    valid = takewhile(lambda gpu: gpu in present or gpu.startswith(("GPU-", "MIG-")), named)
    return list(dict.fromkeys(valid))
