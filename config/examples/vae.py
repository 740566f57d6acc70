"""The step of `latents` in datacomp.yaml: a torch module on batches of images."""

import io
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch
from PIL import Image, ImageOps


class Encoder:
    def __init__(self, weights=None, side=256):
        """`weights` is a TorchScript file. Without one, an untrained convolution stands in."""
        self.side = side
        self.device = "cuda" if torch.cuda.is_available() else "cpu"
        model = torch.jit.load(weights) if weights else torch.nn.Conv2d(3, 4, 8, stride=8)
        self.model = model.to(self.device).eval()
        self.threads = ThreadPoolExecutor(torch.get_num_threads())  # as many as the job was given

    def decode(self, sample):
        image = Image.open(io.BytesIO(sample["jpg"])).convert("RGB")
        return np.asarray(ImageOps.fit(image, (self.side, self.side)))

    @torch.inference_mode()
    def __call__(self, samples):
        pixels = torch.from_numpy(np.stack(list(self.threads.map(self.decode, samples))))
        pixels = pixels.to(self.device).permute(0, 3, 1, 2) / 127.5 - 1
        latents = self.model(pixels).half().cpu().numpy()
        return [sample | {"latents": own} for sample, own in zip(samples, latents, strict=True)]
