"""Changes to a model that make it faster on a CPU, and leave its vectors as they are."""

import re
from typing import Any

import torch
from torch.backends.cpu import get_cpu_capability


class _Linear(torch.nn.Module):
    def __init__(self, layer: torch.nn.Linear) -> None:
        super().__init__()
        self.weight = layer.weight.detach().to_mkldnn()
        self.bias = None if layer.bias is None else layer.bias.detach().to_mkldnn()

    def forward(self, values: torch.Tensor) -> torch.Tensor:
        return torch.nn.functional.linear(values.to_mkldnn(), self.weight, self.bias).to_dense()


def use_onednn(model: torch.nn.Module) -> None:
    """Run the linear layers within the transformer on oneDNN. Elsewhere, models read the weights.

    Torch's default is MKL, which leaves the AVX-512 of AMD processors unused, but is faster where
    there is none.
    """
    if get_cpu_capability() != "AVX512" or not torch.backends.mkldnn.is_available():
        return
    for name in [name for name, _ in model.named_modules() if re.search(r"\.layers?\.", name)]:
        layer = model.get_submodule(name)
        if type(layer) is torch.nn.Linear:
            model.set_submodule(name, _Linear(layer))


def skip_unread_tokens(clip: Any) -> None:
    """Give the last MLP of CLIP's image tower only the first token, of which the vector is made.

    Its output is broadcast over the other tokens, so their last hidden states are of no use.
    """
    mlp = clip.vision_model.encoder.layers[-1].mlp
    mlp.register_forward_pre_hook(lambda _, inputs: inputs[0][:, :1].contiguous())
