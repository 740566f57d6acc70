"""A small CLIP with seeded weights, and what `transformers` itself makes of a model."""

import functools
import io
import string
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

TOWER = {
    "hidden_size": 32,
    "intermediate_size": 64,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
}
SIZE = 24
"""Of the small CLIP's vectors."""
TOKENS = 16


def save_clip(folder, seed=0, size=SIZE):
    import torch
    import transformers

    letters = [*string.ascii_lowercase, *string.digits]
    words = [*letters, *(f"{c}</w>" for c in letters), "<|startoftext|>", "<|endoftext|>"]
    vocab = {word: number for number, word in enumerate(words)}
    last = len(words) - 1
    text = {"vocab_size": len(words), "max_position_embeddings": TOKENS}
    text |= {"bos_token_id": last - 1, "eos_token_id": last, "pad_token_id": last}
    config = transformers.CLIPConfig(
        text_config=TOWER | text,
        vision_config=TOWER | {"image_size": 32, "patch_size": 8},
        projection_dim=size,
    )
    torch.manual_seed(seed)
    transformers.logging.disable_progress_bar()
    transformers.CLIPModel(config).save_pretrained(folder)
    images = transformers.CLIPImageProcessorPil(size={"shortest_edge": 32}, crop_size=32)
    tokenizer = transformers.CLIPTokenizer(vocab=vocab, merges=[])
    transformers.CLIPProcessor(images, tokenizer).save_pretrained(folder)
    return folder


@functools.cache
def _models_folder():
    return tempfile.TemporaryDirectory(prefix="shardwright-tests-")


@functools.cache
def tiny_clip(seed=0, size=SIZE):
    """The folder of a model that the tests of one process share, and must not change."""
    return str(save_clip(Path(_models_folder().name, f"clip-{seed}-{size}"), seed, size))


def reference_vectors(model, images=None, texts=None, **tokenizing):
    """By the model's own processor and `get_*_features`, from encoded images or from texts."""
    import torch
    import transformers

    network = transformers.AutoModel.from_pretrained(model)
    with torch.no_grad():
        if images:
            opened = [Image.open(io.BytesIO(data)) for data in images]
            processor = transformers.AutoImageProcessor.from_pretrained(model)
            features = network.get_image_features(**processor(opened, return_tensors="pt"))
        else:
            tokenizer = transformers.AutoTokenizer.from_pretrained(model)
            tokens = tokenizer(texts, truncation=True, return_tensors="pt", **tokenizing)
            features = network.get_text_features(**tokens)
    return features.pooler_output.numpy()


def cosines(ours, theirs):
    ours, theirs = np.array(ours, float), np.array(theirs, float)
    lengths = np.linalg.norm(ours, axis=-1) * np.linalg.norm(theirs, axis=-1)
    return (ours * theirs).sum(axis=-1) / lengths


def use_tiny_clip(config):
    """In every dataset that embeds. To this model, all photographs are much alike."""
    for dataset in config["datasets"].values():
        if "embed" in dataset:
            dataset["embed"]["model"] = tiny_clip()
        for key in {"dedup", "decontaminate"} & dataset.keys():
            dataset[key]["near"] = 0.9999
