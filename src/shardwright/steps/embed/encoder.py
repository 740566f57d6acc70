"""Runs a model on its device."""

import threading
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image

from shardwright.steps.embed.cpu import skip_unread_tokens, use_onednn
from shardwright.steps.embed.pixels import Pixels, Preprocessor
from shardwright.steps.embed.pretrained import BY_FIRST_TOKEN, Pretrained
from shardwright.util.errors import BuildError

Vectors = NDArray[np.float32]
T = TypeVar("T")

BATCH_SIZES = {"cpu": 16, "cuda": 256}
DTYPES = {"cpu": "float32", "cuda": "float16"}


def why_no_cuda() -> str | None:
    if torch.cuda.is_available():
        return None
    if torch.version.cuda is None:
        return f"torch {torch.__version__} was built without CUDA. Install a CUDA build"
    return "torch finds none here. Check `nvidia-smi`, or send the job to a node with one"


class Encoder:
    """Turns images or texts into vectors, which are not normalised. It is thread-safe."""

    def __init__(
        self,
        pretrained: Pretrained,
        *,
        text: bool,
        image: bool = True,
        device: str = "cpu",
        dtype: str = "auto",
        batch_size: int | None = None,
    ) -> None:
        self.device = device
        self.dtype = DTYPES[device] if dtype == "auto" else dtype
        self.batch_size = batch_size or BATCH_SIZES[device]
        """Halved for good whenever the GPU runs out of memory."""
        self._pretrained = pretrained
        self._preprocessor = Preprocessor(pretrained.image_processor()) if image else None
        self._tokenize = pretrained.tokenizer() if text else None
        self._tokenizing = threading.Lock()
        self._model = pretrained.model(getattr(torch, self.dtype))
        if pretrained.two_towers and not (text and image):
            delattr(self._model, "vision_model" if text else "text_model")
        plain_layers = pretrained.two_towers or pretrained.family in ("bert", "dinov2")
        if plain_layers and (device, self.dtype) == ("cpu", "float32"):
            use_onednn(self._model)
        if image and (device, pretrained.family) == ("cpu", "clip"):
            skip_unread_tokens(self._model)
        try:
            self._model.to(device)
        except torch.OutOfMemoryError:
            raise _too_large("the model") from None
        if image:
            self._scale, self._shift = (
                torch.tensor(values, dtype=torch.float32, device=device)
                for values in self.preprocessor.scale_and_shift()
            )

    @property
    def preprocessor(self) -> Preprocessor:
        assert self._preprocessor is not None
        return self._preprocessor

    def vector_size(self) -> int:
        if self._preprocessor is None:
            return self.texts(["a"]).shape[1]
        return self.images([self.preprocessor.fit(Image.new("RGB", (64, 64)))]).shape[1]

    def images(self, images: Sequence[Pixels]) -> Vectors:
        return self._in_batches(self._image_features, images)

    def texts(self, texts: Sequence[str]) -> Vectors:
        return self._in_batches(self._text_features, texts)

    def _in_batches(self, features: Callable[[Sequence[T]], Any], items: Sequence[T]) -> Vectors:
        done, start = [], 0
        while batch := items[start : start + self.batch_size]:
            try:
                with torch.inference_mode():
                    done.append(features(batch).float().cpu().numpy())
                start += len(batch)
                continue
            except torch.OutOfMemoryError:
                if len(batch) == 1:
                    raise _too_large("one sample") from None
            # Not within `except`, whose traceback holds on to the failed batch's tensors.
            torch.cuda.empty_cache()
            self.batch_size = len(batch) // 2
        vectors = np.concatenate(done)
        if not np.isfinite(vectors).all():
            raise BuildError(
                f"In {self.dtype}, the model gave a vector that is not finite. Set "
                "`embed.dtype: float32`; if it is set already, the weights are damaged."
            )
        return vectors

    def _image_features(self, images: Sequence[Pixels]) -> Any:
        inputs = {name: self._stack([image[name] for image in images]) for name in images[0]}
        pixels = inputs["pixel_values"]
        if pixels.dtype == torch.uint8:
            pixels = torch.addcmul(self._shift, pixels.float(), self._scale).permute(0, 3, 1, 2)
        inputs["pixel_values"] = pixels.to(getattr(torch, self.dtype))
        if self._pretrained.two_towers:
            return self._model.get_image_features(**inputs).pooler_output
        found = self._model(**inputs)
        if self._pretrained.family in BY_FIRST_TOKEN:
            return found.last_hidden_state[:, 0]
        return found.pooler_output.flatten(1)

    def _text_features(self, texts: Sequence[str]) -> Any:
        assert self._tokenize is not None
        with self._tokenizing:  # a call changes the tokenizer's settings
            tokens = self._tokenize(list(texts))
        tokens = tokens.to(self.device)
        if sentences := self._pretrained.sentences:
            mask = tokens.pop("pooling_mask")
            return sentences.vectors(self._model(**tokens).last_hidden_state, mask)
        return self._model.get_text_features(**tokens).pooler_output

    def _stack(self, arrays: Sequence[NDArray[Any]]) -> torch.Tensor:
        """Stack arrays into one tensor on the device: for a GPU, by way of pinned memory."""
        batch = torch.empty(
            (len(arrays), *arrays[0].shape),
            dtype=getattr(torch, arrays[0].dtype.name),
            pin_memory=self.device == "cuda",
        )
        np.stack(arrays, out=batch.numpy())
        return batch.to(self.device, non_blocking=True)


def unit(vectors: Vectors) -> Vectors:
    """Scale vectors to length 1. A zero vector stays zero."""
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-30)


def _too_large(what: str) -> BuildError:
    return BuildError(
        f"The GPU has no room for {what}. Free its memory, choose a smaller `embed.model`, or set "
        "`embed.device: cpu`."
    )
