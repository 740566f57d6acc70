"""Computes a vector file for each file of many parts, with one load of the model."""

from collections.abc import Iterator
from contextlib import closing, nullcontext
from typing import TYPE_CHECKING

import pyarrow as pa

from shardwright.base.errors import BuildError
from shardwright.base.files import sha256_file
from shardwright.cache.data_file import DataFile, file_facts
from shardwright.cache.entries import Draft
from shardwright.cache.models import model_folder
from shardwright.embed.cards import own_card
from shardwright.jobs.build import Build, Task
from shardwright.jobs.contracts import EMBEDDINGS
from shardwright.jobs.job import Job, log
from shardwright.outputs.lance.datafiles import LanceFile

if TYPE_CHECKING:
    from shardwright.embed.stream import Embedded, Embedder


def run(job: Job) -> None:
    device = job.build.orders["device"] or "cpu"
    card = own_card(lambda: job.tell("every GPU is in use, so an embed job waits for one"))
    with card if device == "cuda" else nullcontext():
        _run_on(device, job)


def _run_on(device: str, job: Job) -> None:
    # Only now: once a library has looked for GPUs, the choice of card is ignored.
    from shardwright.embed.encoder import Encoder, why_no_cuda
    from shardwright.embed.pretrained import Pretrained
    from shardwright.embed.stream import Embedder

    settings = job.build.dataset.embed
    assert settings is not None
    if device == "cuda" and (cause := why_no_cuda()):
        problem = f"Embedding is to run on a GPU, but {cause}, or set `embed.device: cpu`."
        if settings.device == "cuda":
            raise BuildError(problem)
        job.tell(f"warning: `device: auto` takes the CPU after all. {problem}")
        device = "cpu"
    (model,) = settings.models()
    encoder = Encoder(
        Pretrained(model_folder(job.build.cache, model), model.name),
        text=settings.text is not None,
        device=device,
        dtype=settings.dtype,
        batch_size=settings.batch_size,
    )
    batch_size = encoder.batch_size
    log.info("%s on %s in %s, %d a batch", model.name, device, encoder.dtype, batch_size)
    _embed_parts(job, Embedder(encoder, settings))
    if encoder.batch_size < batch_size:
        job.tell(f"the GPU ran out of memory, so batches were cut to {encoder.batch_size}")


def _embed_parts(job: Job, embedder: "Embedder") -> None:
    build = job.build
    todo = [t for t in build.tasks(EMBEDDINGS, job.number) if build.cache.lookup(t.entry) is None]
    files = (file for task in todo for file in _files(build, task))
    with closing(embedder.stream(files, job.threads)) as stream:
        for task in job.tasks(EMBEDDINGS):
            with build.cache.create(task.entry) as draft:
                _write_vectors(draft, _files(build, task), stream, embedder.schema)


def _files(build: Build, task: Task[str]) -> list[DataFile]:
    chunks = build.cache.meta(task.details).get("chunks", [])
    return [DataFile.from_facts(build.cache.root / task.details, facts) for facts in chunks]


def _write_vectors(
    draft: Draft, files: list[DataFile], stream: Iterator["Embedded"], schema: pa.Schema
) -> None:
    chunks, rejected, row = [], [], 0
    for file in files:
        path, end = draft.folder / file.path.name, row + file.samples
        writer = LanceFile(path, schema)
        while row < end:
            # The stream has other files only if a stray job finished their part meanwhile.
            batch = next(batch for batch in stream if batch.file == file.path)
            writer.append(batch.vectors)
            rejected += [[row + number, reason] for number, reason in batch.reasons.items()]
            row += len(batch.vectors)
        writer.close()
        chunks.append(file_facts(path, file.samples, sha256_file(path)))
    draft.meta.update(chunks=chunks, rejected=rejected)
