"""Finds this machine's GPUs."""

import glob
import os


def local_gpus() -> list[str]:
    """This machine's NVIDIA cards, as values for CUDA_VISIBLE_DEVICES, without loading torch."""
    present = [str(number) for number in range(len(glob.glob("/dev/nvidia[0-9]*")))]
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    if visible is None or not present:
        return present
    return [card for card in visible.split(",") if card and not card.startswith("-")]
