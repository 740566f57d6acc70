"""Runs a model's linear layers through oneDNN, which torch ships but does not use for float32.

Torch's default is MKL, which leaves the widest instructions of AMD processors unused.
"""

import platform
import re

import torch


class _Linear(torch.nn.Module):
    def __init__(self, layer: torch.nn.Linear) -> None:
        super().__init__()
        self.weight = layer.weight.detach().to_mkldnn()
        self.bias = None if layer.bias is None else layer.bias.detach().to_mkldnn()

    def forward(self, values: torch.Tensor) -> torch.Tensor:
        return torch.nn.functional.linear(values.to_mkldnn(), self.weight, self.bias).to_dense()


def use_onednn(model: torch.nn.Module) -> None:
    """Replace the linear layers within the transformer. Elsewhere, models read the weights."""
    if platform.machine() != "x86_64" or not torch.backends.mkldnn.is_available():
        return
    for name in [name for name, _ in model.named_modules() if re.search(r"\.layers?\.", name)]:
        layer = model.get_submodule(name)
        if type(layer) is torch.nn.Linear:
            model.set_submodule(name, _Linear(layer))
