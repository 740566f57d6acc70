"""Computes a vector file for each file of many parts, with one load of the model."""

from collections.abc import Iterator
from contextlib import closing, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import pyarrow as pa

from shardwright.core.output import Output
from shardwright.core.parts.damage import Inspector
from shardwright.core.parts.part import Additions, PartMeta, chunks_of
from shardwright.storage.build import Build, Task
from shardwright.storage.cache.data_file import DataFile
from shardwright.storage.cache.models import model_folder
from shardwright.storage.stage_files import EMBEDDINGS, SCHEMAS
from shardwright.util.errors import BuildError
from shardwright.workflow.gpus import own_gpu
from shardwright.workflow.job import Job, log
from shardwright.workflow.schemas import Schemas, output_of

if TYPE_CHECKING:
    from shardwright.steps.embed.stream import Embedded, Embedder


def run(job: Job) -> None:
    device = job.build.context["device"] or "cpu"
    gpu = own_gpu(lambda: job.tell("every GPU is in use, so an embed job waits for one"))
    with gpu if device == "cuda" else nullcontext():
        _run_on(device, job)


def _run_on(device: str, job: Job) -> None:
    # Only now: once a library has looked for GPUs, the choice of one is ignored.
    from shardwright.steps.embed.encoder import Encoder, why_no_cuda
    from shardwright.steps.embed.pretrained import Pretrained
    from shardwright.steps.embed.stream import Embedder

    settings = job.build.dataset.embed
    assert settings is not None
    if device == "cuda" and (cause := why_no_cuda()):
        problem = f"Embedding is to run on a GPU, but {cause}, or set `embed.device: cpu`."
        if settings.device == "cuda":
            raise BuildError(problem)
        job.tell(f"warning: `device: auto` takes the CPU after all. {problem}")
        device = "cpu"
    settings = settings.for_columns(Schemas.from_json(job.build.load(SCHEMAS)).final.names)
    (model,) = settings.models()
    encoder = Encoder(
        Pretrained(model_folder(job.build.cache, model), model.name),
        image=settings.image is not None,
        text=settings.text is not None,
        device=device,
        dtype=settings.dtype,
        batch_size=settings.batch_size,
    )
    batch_size = encoder.batch_size
    log.info("%s on %s in %s, %d a batch", model.name, device, encoder.dtype, batch_size)
    output = output_of(job.build)
    _embed_parts(job, Embedder(encoder, settings, output), output)
    if encoder.batch_size < batch_size:
        job.tell(f"the GPU ran out of memory, so batches were cut to {encoder.batch_size}")


def _embed_parts(job: Job, embedder: "Embedder", output: Output[Any]) -> None:
    build = job.build
    todo = [t for t in build.tasks(EMBEDDINGS, job.number) if build.cache.lookup(t.entry) is None]
    files = _checked(build, [file for task in todo for file in _files(build, task)])
    with closing(embedder.stream(files, job.threads)) as stream:
        for task in job.tasks(EMBEDDINGS):
            with build.cache.create(task.entry) as draft:
                draft.meta.update(_store(output, draft.folder, _files(build, task), stream))


def _files(build: Build, task: Task[str]) -> list[DataFile]:
    meta = cast(PartMeta, build.cache.meta(task.details))
    return chunks_of(build.cache.root / task.details, meta)


def _checked(build: Build, files: list[DataFile]) -> Iterator[DataFile]:
    """Yield the files, each after checking it: a vector of a damaged image would outlive the
    damage.
    """
    inspector = Inspector(build, files)
    for file in files:
        inspector.check([file])
        yield file


def _store(
    output: Output[Any], folder: Path, files: list[DataFile], stream: Iterator["Embedded"]
) -> Additions:
    rejected: list[tuple[int, str]] = []
    row = 0

    def vectors(file: DataFile) -> Iterator[pa.RecordBatch]:
        nonlocal row
        end = row + file.samples
        while row < end:
            # The stream has other files only if a stray job finished their part meanwhile.
            batch = next(batch for batch in stream if batch.file == file.path)
            rejected.extend((row + number, reason) for number, reason in batch.reasons.items())
            row += len(batch.vectors)
            yield batch.vectors

    beside = [output.add_columns(folder / file.path.name, vectors(file)) for file in files]
    return Additions(beside=beside, rejected=rejected)
